//! Telling whether a number can pass through a 64-bit float unharmed.

/// The float that has every significant digit of this JSON number, if there is one.
pub(crate) fn exact(number: &str) -> Option<f64> {
    let float: f64 = number.parse().ok()?;
    if float.is_normal() && number.len() <= f64::DIGITS as usize {
        return Some(float);
    }
    let written = significant_digits(number);
    // Some programs print a float in its shortest form, and others to a fixed number of places.
    let is_exact = written.is_empty()
        || written == significant_digits(&format!("{float:e}"))
        || (written.len() < 64 && written == significant_digits(&format!("{float:.*e}", written.len() - 1)));
    is_exact.then_some(float)
}

/// Whether the number is written with neither a point nor an exponent.
pub(crate) fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}
