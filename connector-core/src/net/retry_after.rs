use std::time::Duration;

use http::header::{DATE, HeaderMap, HeaderName, RETRY_AFTER};

use crate::model::Timestamp;

/// A peer's slip must not stop a pipeline for days.
const LONGEST: Duration = Duration::from_secs(3600);
/// A number this large is a Unix time, not a wait.
const EPOCH_FROM: Duration = Duration::from_secs(1_000_000_000);

/// How long a reply asks us to stay away, at most an hour. A moment is measured by the peer's own clock.
pub(crate) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name: HeaderName| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok().map(Timestamp::from);
    let until = |moment: Timestamp| moment.since(date(DATE).unwrap_or(now));
    let wait = match text(RETRY_AFTER)?.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(seconds)) if seconds >= EPOCH_FROM => until(Timestamp::default() + seconds),
        Ok(seconds) => seconds.ok()?,
        Err(_) => until(date(RETRY_AFTER)?),
    };
    Some(wait.min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_servers_send_is_read() {
        let now = Timestamp::from_micros(1_800_000_000_000_000);
        let read = |value: &str, date: Option<&str>| {
            let mut headers = HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
            headers.extend(date.map(|date| (DATE, date.parse().unwrap())));
            retry_after(&headers, now).map(|wait| wait.as_millis())
        };
        assert_eq!(read("3", None), Some(3000));
        assert_eq!(read("0.25", None), Some(250));
        assert_eq!(read("1800000007", None), Some(7000));
        assert_eq!(read("Fri, 15 Jan 2027 08:00:09 GMT", None), Some(9000));
        assert_eq!(read("Fri, 15 Jan 2027 07:00:09 GMT", None), Some(0));
        assert_eq!(read("Fri, 15 Jan 2027 07:00:09 GMT", Some("Fri, 15 Jan 2027 07:00:00 GMT")), Some(9000));
        assert_eq!(read("86400", None), Some(3_600_000));
        for nonsense in ["soon", "-1", "NaN", "1e400", ""] {
            assert_eq!(read(nonsense, None), None, "{nonsense}");
        }
    }
}
