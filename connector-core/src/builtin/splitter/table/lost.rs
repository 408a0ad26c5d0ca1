//! Cells that stand where a value was lost.
//!
//! A workbook's are written in the same manner as a spreadsheet's own errors, so that the row stays a reject as text.

pub(super) const UNCALCULATED: &str = "#UNCALCULATED!";
pub(super) const ROUNDED: &str = "#ROUNDED!";
pub(super) const UNKNOWN_FORMAT: &str = "#FORMAT!";
pub(super) const OTHER_ERROR: &str = "#ERROR!";

/// Excel's, then the commonest as its editions in other languages save them in text.
const ERRORS: &str = "#N/A #REF! #VALUE! #DIV/0! #NAME? #NULL! #NUM! #SPILL! #CALC! #FIELD! #BLOCKED! #UNKNOWN! #ERROR! \
                      #VALEUR! #NOM? #NOMBRE! #N/D #¡REF! #¡VALOR! #¡DIV/0! #¿NOMBRE? #VALOR! #NOME? #NV #BEZUG! #WERT! \
                      #¡NUM! #NÚM! #ZAHL! #VALORE! #RIF! #WAARDE! #VERW! #N/B #Н/Д #ЗНАЧ! #ССЫЛКА! #ДЕЛ/0! #ИМЯ?";

/// Why the cell has no value, and the fix.
pub(super) fn fault_of(cell: &str) -> Option<String> {
    Some(match cell {
        _ if !cell.starts_with(['#', 'E']) => return None,
        UNCALCULATED => "is a formula with no result; recalculate the workbook in a spreadsheet, and save it".into(),
        ROUNDED => "is a number of over 15 digits, and a spreadsheet keeps only 15; enter it as text".into(),
        UNKNOWN_FORMAT => "has a number format that cannot be read; give it a plainer one, or enter it as text".into(),
        _ if is_error(cell) => {
            format!("is the error {cell}; correct it, or list that in `format.missing` if it means no answer")
        }
        _ => return None,
    })
}

/// A column that is too narrow shows `#####`, and LibreOffice numbers some of its errors.
fn is_error(cell: &str) -> bool {
    ERRORS.split(' ').any(|error| error == cell)
        || (5..=255).contains(&cell.len()) && cell.bytes().all(|byte| byte == b'#')
        || cell.strip_prefix("Err:5").is_some_and(|rest| rest.len() == 2 && rest.parse::<u8>().is_ok())
}
