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
        // Zones that are spelt alike may lie hours apart, so only a slip in a city's name gets a guess.
        let city = |zone: &str| zone.rsplit('/').next().unwrap_or_default().to_lowercase();
        let zones = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()).filter(|zone| zone.contains('/'));
        let near = zones.map(|zone| (strsim::levenshtein(&city(zone), &city(name)), zone)).min();
        let hint = match near.filter(|(slips, zone)| slips * 5 < city(name).len() && !zone.starts_with("Etc/")) {
            Some((_, zone)) => format!("the nearest is {zone}"),
            None => "name it by its city, such as Africa/Nairobi, or write UTC".to_owned(),
        };
        Error::setting("zone", format!("`{name}` is not a time zone; {hint}"))
    })
}

#[cfg(not(feature = "zones"))]
pub(crate) fn zone(name: &str) -> Result<Zone> {
    match name {
        "UTC" => Ok(chrono::Utc),
        _ => Err(Error::setting("zone", "this program knows only UTC; build it with the `zones` feature")),
    }
}
