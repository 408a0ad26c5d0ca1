//! The concerns that are about a pipeline as a whole.

use super::concern::{Concern, Trouble, counted};
use crate::engine::catalog::PipelineRevision;
use crate::mapper::Drift;
use crate::model::{Category, Counts, Fault, FaultSide, Timestamp};

/// All that is known to hold one pipeline up.
#[derive(Default)]
pub(crate) struct Faults {
    pub(crate) store: Option<Fault>,
    /// With the side whose settings need what is lacking.
    pub(crate) cannot_run: Option<(FaultSide, Fault)>,
    pub(crate) receiver: Option<Fault>,
    pub(crate) source: Option<Fault>,
    /// With the number of ids.
    pub(crate) missing: Option<(u64, Fault)>,
    pub(crate) no_members: Option<Fault>,
    pub(crate) quiet_since: Option<Timestamp>,
    pub(crate) drift: Drift,
    pub(crate) fetches: bool,
    /// When its next fetch is due, unless one is running or it is a stream.
    pub(crate) fetch_due: Option<Timestamp>,
}

impl Faults {
    /// The one that a status shows as its `fault`.
    pub(crate) fn first(&self) -> Option<&Fault> {
        let cannot_run = self.cannot_run.as_ref().map(|(_, fault)| fault);
        let missing = self.missing.as_ref().map(|(_, fault)| fault);
        cannot_run.or(self.receiver.as_ref()).or(self.source.as_ref()).or(missing).or(self.no_members.as_ref())
    }

    pub(super) fn stop_delivery(&self) -> bool {
        self.store.is_some()
            || self.receiver.is_some()
            || self.cannot_run.as_ref().is_some_and(|(side, _)| *side != FaultSide::Source)
    }

    pub(super) fn stop_reading(&self) -> bool {
        self.store.is_some() || self.cannot_run.is_some() || self.source.is_some()
    }

    pub(super) fn concerns(&self, pipeline: &PipelineRevision, counts: &Counts) -> Vec<Concern> {
        let home = format!("/pipelines/{}", pipeline.spec.slug);
        let backlog = counts.backlog();
        // What died in an outage goes again after it. Other dead letters are a concern of their own.
        let holds_up = |fault: &&Fault| backlog > 0 || fault.category == Category::Transient;
        let retries = if pipeline.spec.is_paused() { IT_IS_PAUSED } else { IT_RETRIES };
        let concerns = [
            self.store.as_ref().map(|fault| store_concern(fault).touching(backlog)),
            self.cannot_run.as_ref().map(|(side, fault)| {
                of_fault(Trouble::CannotRun, *side, fault, "This process cannot run the pipeline as it is set up")
                    .touching(backlog)
                    .advise("Nothing that is stored is lost.", "Open settings", settings_of(*side, &home))
            }),
            self.source.as_ref().filter(|_| pipeline.spec.is_enabled()).map(|fault| of_source(fault, retries, &home)),
            self.receiver.as_ref().filter(holds_up).map(|fault| of_receiver(fault, retries, &home).touching(backlog)),
            self.missing.as_ref().map(|(count, fault)| {
                let summary = format!("The source no longer has {}", counted(*count, "id"));
                let advice =
                    "That is too many to withdraw unasked. Put the source right, or confirm that they are gone.";
                Concern::new(Trouble::MissingIds, FaultSide::Source, fault.since, summary).touching(*count).advise(
                    advice,
                    "Decide",
                    format!("{home}/withdraw-missing"),
                )
            }),
            self.no_members.as_ref().map(|fault| {
                let advice = "Their payloads are kept. Correct the path, then have them sent or fetched again.";
                of_fault(Trouble::UnmatchedMembers, FaultSide::Data, fault, "No members are found in what arrives")
                    .touching(counts.unmatched)
                    .advise(advice, "Open settings", format!("{home}/settings#records-section"))
            }),
            of_drift(&self.drift, &home),
            // A source that cannot be read is quiet for that reason.
            self.quiet_since.filter(|_| self.source.is_none()).map(|since| self.of_silence(pipeline, since, &home)),
        ];
        concerns.into_iter().flatten().collect()
    }

    fn of_silence(&self, pipeline: &PipelineRevision, since: Timestamp, home: &str) -> Concern {
        let quiet = Concern::new(Trouble::QuietSource, FaultSide::Source, since, "The source has gone quiet");
        if let Some(followed) = pipeline.spec.follows() {
            let advice = "The pipeline that it follows brings it nothing new.";
            quiet.advise(advice, "See that one", format!("/pipelines/{followed}"))
        } else if self.fetches && pipeline.spec.is_paused() {
            quiet.advise("Nothing is fetched while the pipeline is paused.", "See the pipeline", home.to_owned())
        } else if self.fetches {
            let advice = "Its fetch runs bring nothing new. Check the position, and ask whether the source is in use.";
            quiet.advise(advice, "See the runs", format!("{home}/runs"))
        } else {
            quiet.advise(
                "Ask the sender whether it is sending.",
                "See what came last",
                format!("/activity?pipeline={}", pipeline.spec.slug),
            )
        }
    }
}

pub(crate) fn store_concern(fault: &Fault) -> Concern {
    let advice = "See that its disk has room. Senders are told to try again, and what is stored is safe.";
    of_fault(Trouble::StoreFault, FaultSide::Connector, fault, "The database takes no writes").passing_if(false).advise(
        advice,
        "See the overview",
        "/overview".to_owned(),
    )
}

fn of_fault(cause: Trouble, side: FaultSide, fault: &Fault, summary: &str) -> Concern {
    Concern::new(cause, side, fault.since, summary)
        .because(&fault.reason)
        .passing_if(fault.category == Category::Transient)
}

fn settings_of(side: FaultSide, home: &str) -> String {
    match side {
        FaultSide::Source => format!("{home}/settings#source-section"),
        FaultSide::Receiver => format!("{home}/settings#delivery-section"),
        _ => format!("{home}/settings"),
    }
}

const IT_RETRIES: &str = "Nothing is lost, and it tries again by itself. If this lasts, tell whoever runs that system.";
const IT_IS_PAUSED: &str = "Nothing is lost. Resume the pipeline to have it try again.";
const CORRECT_SETTINGS: &str = "Nothing is lost. Correct the settings; saving them makes it try again.";

fn of_source(fault: &Fault, retries: &'static str, home: &str) -> Concern {
    let (summary, advice) = match fault.category {
        Category::Transient => ("The source is out of reach", retries),
        _ => ("The source cannot be read", CORRECT_SETTINGS),
    };
    let settings = settings_of(FaultSide::Source, home);
    of_fault(Trouble::SourceFault, FaultSide::Source, fault, summary).advise(advice, "Source settings", settings)
}

fn of_receiver(fault: &Fault, retries: &'static str, home: &str) -> Concern {
    let concern = |summary| of_fault(Trouble::ReceiverFault, FaultSide::Receiver, fault, summary);
    let settings = settings_of(FaultSide::Receiver, home);
    if fault.is_about_our_key() {
        let advice = "Nothing is lost. Give our public key to whoever runs the registry, to register for this sender.";
        concern("The receiver does not accept our signature").advise(
            advice,
            "See our public key",
            format!("{home}/upkeep#public-key"),
        )
    } else if fault.category == Category::Transient {
        concern("The receiver is out of reach").advise(retries, "Delivery settings", settings)
    } else {
        concern("The receiver refuses our calls").advise(CORRECT_SETTINGS, "Delivery settings", settings)
    }
}

fn of_drift(drift: &Drift, home: &str) -> Option<Concern> {
    let (since, records) = drift.sampled.filter(|_| !drift.unmatched.is_empty())?;
    let summary = format!("No recent record has anything at {}", counted(drift.unmatched.len() as u64, "mapped path"));
    let advice = "Ask whether the source has renamed them. Correct each path, or mark it as optional.";
    let concern = Concern::new(Trouble::UnmatchedPaths, FaultSide::Data, since, summary).touching(records);
    let concern = concern.because(format!("`{}`", drift.unmatched.join("`, `")));
    Some(concern.advise(advice, "Open the mapping", format!("{home}/settings#mapping-section")))
}
