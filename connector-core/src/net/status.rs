//! What the status of a reply means: from a source, and from a receiver. No reason quotes the reply.

use bytes::Bytes;
use http::{Response, StatusCode};

use super::retry_after::retry_after;
use crate::model::{Failure, FailureKind, Timestamp};

/// `passing` are the statuses that mean "try later" to this source, beside the usual ones.
pub(crate) fn source_failure(response: &Response<Bytes>, passing: &[u16], now: Timestamp) -> Option<Failure> {
    let status = response.status();
    let says = |hint: &str| format!("the source answered {status}; {hint}");
    let mut failure = match status.as_u16() {
        code if matches!(code, 408 | 429 | 502..=504) || passing.contains(&code) => {
            Failure::unavailable(says("it will be asked again"))
        }
        202 => Failure::unavailable(says("its records are not ready, and it will be asked again")),
        200..=299 => return None,
        401 | 403 => Failure::blocked(says("check `authentication`, and what that account may read")),
        300..=399 | 404 | 405 => Failure::blocked(says("check the address, and that the account may see it")),
        500.. if status != StatusCode::NOT_IMPLEMENTED => Failure::retry(says("if that lasts, ask its operator")),
        _ => Failure::configuration(says("it does not accept the request, so check the cursor and the paging")),
    };
    if failure.kind == FailureKind::Unavailable {
        failure.retry_after = retry_after(response.headers(), now);
    }
    Some(failure)
}

/// Reading changes nothing, so an unknown outcome is as good as none.
pub(crate) fn of_reading(failure: Failure) -> Failure {
    if failure.kind == FailureKind::Retry { Failure { kind: FailureKind::Unavailable, ..failure } } else { failure }
}

pub(crate) fn receiver_failure(response: &Response<Bytes>, now: Timestamp) -> Option<Failure> {
    let status = response.status();
    let reason = |hint: &str| format!("the receiver answered HTTP {status}{hint}");
    let failure = match status.as_u16() {
        200..=299 => return None,
        408 | 425 | 503 => Failure::unavailable(reason("")),
        // It asks for a wait even if it names none, so no record is ever taken for the cause.
        429 => Failure::unavailable(reason("")).after(Default::default()),
        502 => Failure::bad_gateway(reason("; the server behind it may be down, or may have stored the records")),
        300..=399 => Failure::blocked(reason("; records follow no redirect, so put the final address in `url`")),
        401 | 403 | 407 => Failure::blocked(reason("; check `authentication`, and that we are allowed in")),
        402 | 404..=406 | 410 | 411 | 414 | 415 | 421 | 426 | 428 | 431 | 501 | 505 | 511 => {
            Failure::blocked(reason("; check `url`, and any gateway on the way"))
        }
        413 => return Some(Failure::reject(reason("; lower `batch_size`, or have its size limit raised"))),
        // 409 is also how a receiver says that an earlier try of this call is still running.
        400..=499 if status != StatusCode::CONFLICT => return Some(Failure::reject(reason(""))),
        _ => Failure::retry(reason(", and may have stored the records; see its log")),
    };
    Some(retry_after(response.headers(), now).into_iter().fold(failure, Failure::after))
}
