//! How the model's values are stored. Every column is a 64-bit integer or bytes: text is kept as its UTF-8, because
//! PostgreSQL's own text cannot hold U+0000.

use bytes::Bytes;
use sea_orm::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use connector_core::model::{
    CallId, Category, Digest, PayloadId, PipelineKey, RecordId, Resend, Stage, State, Timestamp,
};
use connector_core::{Error, ErrorKind, Result};

use super::error::damaged;

/// The pipeline of a log entry that is about none.
pub(crate) const NO_PIPELINE: i64 = -1;

/// A state is stored as its place in this list. The schema and the statements count on that order.
pub(crate) const STATES: [State; 8] = [
    State::Held,
    State::Waiting,
    State::Sending,
    State::Failed,
    State::Dead,
    State::Delivered,
    State::Superseded,
    State::Discarded,
];
const CATEGORIES: [Category; 4] =
    [Category::Transient, Category::Permanent, Category::Validation, Category::Configuration];
const RESENDS: [Resend; 3] = [Resend::Replay, Resend::Force, Resend::Reset];
const STAGES: [Stage; 4] = [Stage::Body, Stage::Envelope, Stage::Item, Stage::Record];

/// The stored form of each state that a statement names.
pub(crate) mod code {
    pub(crate) const WAITING: i64 = 1;
    pub(crate) const SENDING: i64 = 2;
    pub(crate) const FAILED: i64 = 3;
    /// This and all after it are settled.
    pub(crate) const DELIVERED: i64 = 5;
}

/// A value that is stored as an integer.
pub(crate) trait Number: Copy {
    fn encode(self) -> i64;

    fn decode(stored: i64) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty: $write:expr, $read:expr;)*) => {$(
        impl Number for $type {
            fn encode(self) -> i64 {
                let write: fn(Self) -> i64 = $write;
                write(self)
            }

            fn decode(stored: i64) -> Option<Self> {
                let read: fn(i64) -> Option<Self> = $read;
                read(stored)
            }
        }
    )*};
}

numbers! {
    i64: |number| number, Some;
    u64: |number| number.try_into().unwrap_or(i64::MAX), |stored| stored.try_into().ok();
    usize: |number| number.try_into().unwrap_or(i64::MAX), |stored| stored.try_into().ok();
    u32: i64::from, |stored| stored.try_into().ok();
    bool: i64::from, |stored| Some(stored != 0);
    Timestamp: Timestamp::as_micros, |stored| Some(Timestamp::from_micros(stored));
    RecordId: RecordId::as_i64, |stored| Some(RecordId::from_i64(stored));
    PayloadId: PayloadId::as_i64, |stored| Some(PayloadId::from_i64(stored));
    PipelineKey: |key| key.0.into(), |stored| stored.try_into().ok().map(PipelineKey);
    State: |state| place(&STATES, state), |stored| at(&STATES, stored);
    Category: |category| place(&CATEGORIES, category), |stored| at(&CATEGORIES, stored);
    Resend: |resend| place(&RESENDS, resend), |stored| at(&RESENDS, stored);
    Stage: |stage| place(&STAGES, stage), |stored| at(&STAGES, stored);
}

fn place<T: PartialEq>(list: &[T], value: T) -> i64 {
    list.iter().position(|known| *known == value).expect("every variant has a stored form") as i64
}

fn at<T: Copy>(list: &[T], place: i64) -> Option<T> {
    list.get(usize::try_from(place).ok()?).copied()
}

/// A value that can be bound to a statement.
pub(crate) trait Param {
    const NULL: Value;

    fn stored(self) -> Value;
}

impl<T: Number> Param for T {
    const NULL: Value = Value::BigInt(None);

    fn stored(self) -> Value {
        Value::BigInt(Some(self.encode()))
    }
}

macro_rules! byte_params {
    ($($type:ty: $write:expr;)*) => {$(
        impl Param for $type {
            const NULL: Value = Value::Bytes(None);

            fn stored(self) -> Value {
                let write: fn(Self) -> Vec<u8> = $write;
                Value::Bytes(Some(write(self)))
            }
        }
    )*};
}

byte_params! {
    Vec<u8>: |bytes| bytes;
    &Bytes: |bytes| bytes.to_vec();
    &str: Vec::from;
    &String: |text| text.as_str().into();
    Digest: |digest| digest.0.into();
    CallId: |call| call.0.into();
}

impl<T: Param> Param for Option<T> {
    const NULL: Value = T::NULL;

    fn stored(self) -> Value {
        self.map_or(T::NULL, T::stored)
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Internal, error))
}

pub(crate) fn from_json<T: DeserializeOwned>(stored: &[u8]) -> Result<T> {
    serde_json::from_slice(stored).map_err(|_| damaged("a value"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_state_and_category_has_a_stored_form() {
        assert!(State::ALL.iter().all(|state| STATES.contains(state)));
        assert!(Category::ALL.iter().all(|category| CATEGORIES.contains(category)));
    }

    #[test]
    fn the_codes_in_statements_are_those_that_are_stored() {
        let named = [State::Waiting, State::Sending, State::Failed, State::Delivered].map(Number::encode);
        assert_eq!(named, [code::WAITING, code::SENDING, code::FAILED, code::DELIVERED]);
        assert!(STATES.iter().all(|state| state.is_settled() == (state.encode() >= code::DELIVERED)));
    }
}
