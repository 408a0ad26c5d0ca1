use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::serde_as_text;
use crate::Error;
use crate::sha256::Sha256;

/// The small number by which a store knows a pipeline. It is never used twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PipelineKey(pub u32);

impl PipelineKey {
    /// The highest key that fits in a record's id.
    pub const MAX: Self = Self((1 << (63 - NUMBER_BITS)) - 1);
}

prints!(Display, PipelineKey, |it, f| std::fmt::Display::fmt(&it.0, f));

const NUMBER_BITS: u32 = 40;
const LAST_NUMBER: u64 = (1 << NUMBER_BITS) - 1;

macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $what:literal) => {
        $(#[$doc])*
        ///
        /// One integer holds the pipeline's key above the number, so a pipeline's rows are one ascending range.
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(i64);

        impl $name {
            /// The id with this number in this pipeline. Numbers start at 1.
            pub const fn new(pipeline: PipelineKey, number: u64) -> Self {
                Self(((pipeline.0 as i64) << NUMBER_BITS) | (number & LAST_NUMBER) as i64)
            }

            /// Every id that the pipeline can have.
            pub const fn range(pipeline: PipelineKey) -> std::ops::RangeInclusive<Self> {
                Self::new(pipeline, 0)..=Self::new(pipeline, LAST_NUMBER)
            }

            /// The pipeline that it belongs to.
            pub const fn pipeline(self) -> PipelineKey {
                PipelineKey((self.0 >> NUMBER_BITS) as u32)
            }

            /// Its place in the pipeline's order of arrival.
            pub const fn number(self) -> u64 {
                self.0 as u64 & LAST_NUMBER
            }

            /// The id that a store wrote as [`Self::as_i64`].
            pub const fn from_i64(stored: i64) -> Self {
                Self(stored)
            }

            /// The form for a store's primary key.
            pub const fn as_i64(self) -> i64 {
                self.0
            }
        }

        prints!(Display, $name, |it, f| write!(f, "{}-{}-{}", $prefix, it.pipeline(), it.number()));
        prints!(Debug, $name, |it, f| write!(f, "{it}"));

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                parse_numbered(text, $prefix).map(|(pipeline, number)| Self::new(pipeline, number)).ok_or_else(|| {
                    Error::invalid(format!("that is not a {} id; one looks like {}-1-42", $what, $prefix))
                })
            }
        }

        serde_as_text!($name);
    };
}

fn parse_numbered(text: &str, prefix: &str) -> Option<(PipelineKey, u64)> {
    let (pipeline, number) = text.strip_prefix(prefix)?.strip_prefix('-')?.split_once('-')?;
    let pipeline = PipelineKey(pipeline.parse().ok()?);
    let number = number.parse().ok()?;
    (pipeline <= PipelineKey::MAX && number <= LAST_NUMBER).then_some((pipeline, number))
}

numbered_id!(
    /// Our id of a record, such as `rec-1-42`.
    RecordId, "rec", "record"
);
numbered_id!(
    /// Our id of a payload, such as `pay-1-7`.
    PayloadId, "pay", "payload"
);

macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $length]);

        prints!(Display, $name, |it, f| f.write_str(&hex::encode(it.0)));
        prints!(Debug, $name, |it, f| write!(f, "{it}"));

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                hex::FromHex::from_hex(text).map(Self).map_err(|_| {
                    Error::invalid(format!("expected {} hexadecimal digits", $length * 2))
                })
            }
        }

        serde_as_text!($name);
    };
}

hex_bytes!(
    /// A SHA-256 digest.
    Digest, 32
);
hex_bytes!(
    /// The id of one call to a receiver: its message id and its `Idempotency-Key`.
    CallId, 16
);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::of(bytes.as_ref()))
    }

    /// The first 64 bits, for a narrow index or a fingerprint.
    pub fn short(self) -> i64 {
        i64::from_be_bytes(std::array::from_fn(|at| self.0[at]))
    }
}
