use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use crate::model::Timestamp;
use crate::{Error, Result};

/// The time by which records fall due. Leases use the database's clock instead.
///
/// It is read often and from any thread, so it must not block. The `testing` feature has one that a test can move.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// use connector_core::Clock;
/// use connector_core::model::Timestamp;
///
/// /// Runs ahead of the system's clock, to rehearse what retention will wipe.
/// struct Ahead(Duration);
///
/// impl Clock for Ahead {
///     fn now(&self) -> Timestamp {
///         (SystemTime::now() + self.0).into()
///     }
/// }
/// ```
#[async_trait]
pub trait Clock: Send + Sync + 'static {
    /// The present moment.
    fn now(&self) -> Timestamp;

    /// Waits out a pause that settings or a peer ask for. A test clock moves forward instead. It can be dropped at any time.
    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }
}

#[cfg(feature = "zones")]
pub(crate) type Zone = chrono_tz::Tz;
#[cfg(not(feature = "zones"))]
pub(crate) type Zone = chrono::Utc;

/// Reads the setting `zone`.
#[cfg(feature = "zones")]
pub(crate) fn zone(name: &str) -> Result<Zone> {
    name.parse().map_err(|_| {
        let near = crate::error::nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        Error::setting("zone", format!("`{name}` is not a time zone; the nearest is {}", near.unwrap_or("UTC")))
    })
}

#[cfg(not(feature = "zones"))]
pub(crate) fn zone(name: &str) -> Result<Zone> {
    match name {
        "UTC" => Ok(chrono::Utc),
        _ => Err(Error::setting("zone", "this program knows only UTC; build it with the `zones` feature")),
    }
}
