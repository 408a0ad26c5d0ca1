use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A W3C `traceparent`, in the form of version 00. It is only hexadecimal digits and dashes, so it is safe in a header.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TraceParent(Arc<str>);

impl TraceParent {
    pub(crate) const HEADER: &str = "traceparent";

    /// `None` if it is not valid, which the standard says to take as there being none.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-');
        let is_hex = |field: &&str| field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let mut next = |digits| fields.next().filter(|field| field.len() == digits).filter(is_hex);
        let [version, trace, parent, flags] = [next(2)?, next(32)?, next(16)?, next(2)?];
        let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
        // Only a later version may have more fields.
        let is_valid = version != "ff" && (version != "00" || fields.next().is_none());
        (is_valid && !is_zero(trace) && !is_zero(parent)).then(|| Self(format!("00-{trace}-{parent}-{flags}").into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::TraceParent;

    #[test]
    fn only_what_the_standard_allows_is_passed_on() {
        let (trace, parent) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
        let good = format!("00-{trace}-{parent}-01");
        for text in [good.clone(), format!(" {good}\t"), format!("07-{trace}-{parent}-01-more")] {
            assert_eq!(TraceParent::parse(&text).unwrap().as_str(), good);
        }
        for text in [
            String::new(),
            good.to_uppercase(),
            format!("{good}-more"),
            format!("{good}\r\nx: y"),
            format!("ff-{trace}-{parent}-01"),
            format!("00-{:032}-{parent}-01", 0),
            format!("00-{trace}-{:016}-01", 0),
            format!("00-{trace}-{parent}"),
        ] {
            assert_eq!(TraceParent::parse(&text), None, "{text}");
        }
    }
}
