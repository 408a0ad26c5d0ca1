//! What is wrong with a pipeline, and what to do about it.

use connector_core::State;
use connector_core::engine::Status;
use connector_core::model::Category;

use super::visit::Visit;
use super::words;

pub(super) struct Concern {
    pub(super) tone: &'static str,
    pub(super) title: String,
    /// What the engine says of it.
    pub(super) reason: String,
    pub(super) hint: &'static str,
    /// The label and the path of the page on which to deal with it.
    pub(super) link: (&'static str, String),
}

/// The stylesheet's class and a word or two for how it stands.
pub(super) fn health(status: &Status) -> (&'static str, &'static str) {
    match &status.fault {
        None if status.retired => ("calm", "Retired"),
        _ if status.store_fault.is_some() => ("bad", "Cannot store"),
        _ if status.paused => ("warn", "Paused"),
        Some(fault) if fault.category == Category::Transient => ("warn", "Retrying"),
        Some(_) => ("bad", "Held up"),
        None if !status.enabled => ("calm", "Disabled"),
        None if status.count(State::Dead) + status.held_withdrawals > 0 => ("bad", "Needs attention"),
        None if status.held_members > 0 => ("warn", "Waiting"),
        None if status.quiet => ("warn", "Quiet"),
        None => ("good", "Healthy"),
    }
}

pub(super) fn concerns(visit: &Visit, status: &Status) -> Vec<Concern> {
    let slug = &status.slug;
    let mut concerns = Vec::new();
    let mut add = |tone, title, reason: &str, hint, link| {
        concerns.push(Concern { tone, title, reason: reason.trim_end_matches('.').to_owned(), hint, link });
    };
    let home = format!("/pipelines/{slug}");
    if let Some(fault) = &status.store_fault {
        let title = format!("The database has taken no writes for {}", visit.age(fault.since));
        let hint = "Senders are told to try again, and what is stored is safe. It goes on by itself once this passes.";
        add("bad", title, &fault.reason, hint, ("See its status", home.clone()));
    }
    if status.missing > 0 {
        let title = format!("The source no longer has {}", words::counted(status.missing, "id"));
        let hint = "That is too many to withdraw unasked. Put the source right, or confirm that they are gone.";
        add("bad", title, "", hint, ("Decide", format!("{home}/upkeep#missing")));
    }
    if let Some(fault) = status.fault.as_ref().filter(|_| !status.fault_is_missing) {
        let settings = format!("{home}/settings");
        if fault.category == Category::Transient {
            let title = format!("Out of reach for {}", visit.age(fault.since));
            let hint = "Nothing is lost, and it tries again by itself. If this lasts, tell whoever runs that system.";
            add("warn", title, &fault.reason, hint, ("Check the address", settings));
        } else {
            let hint = "Nothing is lost. Correct the settings; saving them makes it try again.";
            add("bad", "Held up".to_owned(), &fault.reason, hint, ("Open settings", settings));
        }
    }
    if let dead @ 1.. = status.count(State::Dead) {
        let hint = "These are not delivered until somebody fixes them.";
        let list = format!("/dead-letters?pipeline={slug}");
        add("bad", words::counted(dead, "dead letter"), "", hint, ("See why", list));
    }
    if status.quiet {
        let title = status.last_arrival.map(|last| format!("Quiet for {}", visit.age(last)));
        let title = title.unwrap_or("Nothing has arrived yet".to_owned());
        if let Some(followed) = &status.follows {
            let hint = "The pipeline that it follows brings it nothing new.";
            add("warn", title, "", hint, ("See that one", format!("/pipelines/{followed}")));
        } else if status.fetches {
            let hint = "Its fetch runs bring nothing new. Check the position, and ask whether the source is in use.";
            add("warn", title, "", hint, ("See the runs", format!("{home}/runs")));
        } else {
            let hint = "Ask the sender whether it is sending, and look for requests that we refused.";
            add("warn", title, "", hint, ("See refusals", format!("{home}/refused")));
        }
    }
    let list = format!("/activity?pipeline={slug}&state=held");
    if let held @ 1.. = status.held_withdrawals {
        let hint = "The source took these back, and the receiver has not been told. Each says what it needs.";
        add(
            "bad",
            words::counted(held, "held withdrawal"),
            "",
            hint,
            ("See them", format!("{list}&category=configuration")),
        );
    }
    if let held @ 1.. = status.held_members {
        let title = format!("{} held for a parent", words::counted(held, "record"));
        add("warn", title, "", "Each goes by itself once its parent is delivered.", ("See which", list.clone()));
    }
    if let held @ 1.. = status.count(State::Held).saturating_sub(status.held_withdrawals + status.held_members) {
        let title = words::counted(held, "held record");
        add("info", title, "", "An export leaves only when a decision releases it.", ("Review", list));
    }
    concerns
}
