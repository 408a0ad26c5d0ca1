//! Cells that stand where a value was lost.
//!
//! A workbook's are written in the same manner as a spreadsheet's own errors, so that the row stays a reject as text.

pub(super) const UNCALCULATED: &str = "#UNCALCULATED!";
pub(super) const ROUNDED: &str = "#ROUNDED!";
pub(super) const UNKNOWN_FORMAT: &str = "#FORMAT!";
pub(super) const OTHER_ERROR: &str = "#ERROR!";

/// Excel's, then the commonest as its French, Spanish, Portuguese and German editions save them in text.
const ERRORS: &str = "#N/A #REF! #VALUE! #DIV/0! #NAME? #NULL! #NUM! #SPILL! #CALC! #FIELD! #BLOCKED! #UNKNOWN! #ERROR! \
                      #VALEUR! #NOM? #NOMBRE! #N/D #¡REF! #¡VALOR! #¡DIV/0! #¿NOMBRE? #VALOR! #NOME? #NV #BEZUG! #WERT!";

/// Why the cell has no value, and the mend.
pub(super) fn fault_of(cell: &str) -> Option<String> {
    Some(match cell {
        _ if !cell.starts_with('#') => return None,
        UNCALCULATED => "is a formula with no result; recalculate the workbook in a spreadsheet, and save it".into(),
        ROUNDED => "is a number of over 15 digits, and a spreadsheet keeps only 15; enter it as text".into(),
        UNKNOWN_FORMAT => "has a number format that cannot be read; give it a plainer one, or enter it as text".into(),
        _ if ERRORS.split(' ').any(|error| error == cell) => {
            format!("is the error {cell}; correct it, or list that in `format.missing` if it means no answer")
        }
        _ => return None,
    })
}
