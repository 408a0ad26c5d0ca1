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
    pub(super) advice: &'static str,
    /// The label and the path of the page on which to deal with it.
    pub(super) link: (&'static str, String),
}

/// The stylesheet's class and a word or two for how it stands.
pub(super) fn health(status: &Status) -> (&'static str, &'static str) {
    match &status.fault {
        None if status.retired => ("calm", "Retired"),
        _ if status.paused => ("warn", "Paused"),
        Some(fault) if fault.category == Category::Transient => ("warn", "Retrying"),
        Some(_) => ("bad", "Held up"),
        None if !status.enabled => ("calm", "Disabled"),
        None if status.count(State::Dead) > 0 => ("bad", "Needs attention"),
        None if status.quiet => ("warn", "Quiet"),
        None => ("good", "Healthy"),
    }
}

pub(super) fn concerns(visit: &Visit, status: &Status) -> Vec<Concern> {
    let slug = &status.slug;
    let mut concerns = Vec::new();
    let mut add = |tone, title, reason: &str, advice, label, path| {
        concerns.push(Concern {
            tone,
            title,
            reason: reason.trim_end_matches('.').to_owned(),
            advice,
            link: (label, path),
        });
    };
    let settings = format!("/pipelines/{slug}/settings");
    let home = format!("/pipelines/{slug}");
    match &status.fault {
        Some(fault) if fault.category == Category::Transient => {
            let advice = "Nothing is lost, and it tries again by itself. If this lasts, tell whoever runs that system.";
            add(
                "warn",
                format!("Out of reach for {}", visit.age(fault.since)),
                &fault.reason,
                advice,
                "Check the address",
                settings,
            );
        }
        Some(fault) => {
            let advice = "Nothing is lost. Correct the settings; saving them makes it try again.";
            add("bad", "Held up".to_owned(), &fault.reason, advice, "Open settings", settings);
        }
        None => {}
    }
    if let dead @ 1.. = status.count(State::Dead) {
        let advice = "These are not delivered until somebody fixes them.";
        add(
            "bad",
            words::counted(dead, "dead letter"),
            "",
            advice,
            "See why",
            format!("/dead-letters?pipeline={slug}"),
        );
    }
    if status.quiet {
        let title = status
            .last_arrival
            .map_or("Nothing has arrived yet".to_owned(), |last| format!("Quiet for {}", visit.age(last)));
        if status.fetches {
            let advice = "Its fetch runs bring nothing new. Check the position, and ask whether the source is in use.";
            add("warn", title, "", advice, "See the runs", format!("{home}/runs"));
        } else {
            let advice = "Ask the sender whether it is sending, and look for requests that we refused.";
            add("warn", title, "", advice, "See refusals", format!("{home}/refused"));
        }
    }
    if let held @ 1.. = status.count(State::Held) {
        let title = words::counted(held, "held record");
        let list = format!("/activity?pipeline={slug}&state=held");
        add("info", title, "", "An export leaves only when a decision releases it.", "Review", list);
    }
    concerns
}
