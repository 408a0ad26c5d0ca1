//! How a pipeline's health looks. The engine decides what it is.

use connector_core::engine::{Concern, Status};

/// The stylesheet's class.
pub(super) fn tone(concern: &Concern) -> &'static str {
    if concern.may_pass { "warn" } else { "bad" }
}

/// The class and the words of each badge.
pub(super) fn badges(status: &Status) -> Vec<(&'static str, &'static str)> {
    let gravest = status.concerns.iter().min_by_key(|concern| concern.may_pass);
    let badges = [
        gravest.map(|concern| (tone(concern), "Needs attention")),
        status.retired.then_some(("calm", "Retired")),
        (status.paused && !status.retired).then_some(("warn", "Paused")),
        (!status.enabled && !status.retired).then_some(("calm", "Disabled")),
    ];
    let badges = Vec::from_iter(badges.into_iter().flatten());
    if badges.is_empty() { vec![("good", "Healthy")] } else { badges }
}
