//! Acting on all that a filter picks, with the count shown first.

use askama::Template;
use connector_core::engine::{Decision, PipelineInfo, ReleasePreview, ReplayOptions, Replayed};
use connector_core::model::{RecordFilter, Tally};
use connector_core::{Result, State};

use super::picking::{PICKING, picked};
use super::refusal::Refusal;
use super::visit::{PageResult, Visit};
use super::words::{self, counted, number};
use crate::admin::fields::Fields;
use crate::admin::request::invalid;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Act {
    Replay,
    Discard,
    Release,
}

impl Act {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Replay => "replay",
            Self::Discard => "discard",
            Self::Release => "release",
        }
    }

    /// The states of the records that it can be done to.
    pub(super) fn states(self) -> &'static [State] {
        match self {
            Self::Replay => &[State::Failed, State::Dead, State::Delivered, State::Discarded, State::Superseded],
            Self::Discard => &[State::Held, State::Waiting, State::Failed, State::Dead],
            Self::Release => &[State::Held],
        }
    }

    /// The same, among held withdrawals or among other records. Replaying a held one says that it is no slip.
    pub(super) fn suits(self, state: State, is_held_withdrawal: bool) -> bool {
        if is_held_withdrawal { self != Self::Release } else { self.states().contains(&state) }
    }

    async fn filter(self, visit: &Visit) -> Result<RecordFilter> {
        let mut filter = picked(visit, visit.slug()).await?;
        filter.as_of = visit.field("as_of")?;
        if filter.states.is_empty() {
            filter.states.extend(self.states().iter().filter(|state| !state.is_settled()));
        }
        match filter.states.iter().find(|state| !self.suits(**state, are_held_withdrawals(&filter))) {
            Some(state) => Err(invalid(format!("there is nothing to {} about a record that is {state}", self.verb()))),
            None => Ok(filter),
        }
    }
}

/// No other record is held under a category.
pub(super) fn are_held_withdrawals(filter: &RecordFilter) -> bool {
    filter.states == [State::Held] && filter.category.is_some()
}

#[derive(Template)]
#[template(path = "bulk.html")]
struct Confirm<'a> {
    visit: &'a Visit,
    act: Act,
    pipeline: PipelineInfo,
    count: u64,
    groups: Vec<Tally>,
    picking: Fields,
    are_withdrawals: bool,
    /// What a release would let leave.
    preview: Option<ReleasePreview>,
}

impl Confirm<'_> {
    /// The page that the act was chosen on.
    fn back(&self) -> String {
        match self.picking.given("id") {
            Some(id) => format!("/records/{id}"),
            None => format!("/activity{}", self.picking.without("as_of").with("pipeline", self.visit.slug()).query()),
        }
    }
}

/// A form that comes back keeps the moment of its count.
async fn ask(visit: &Visit, act: Act, preview: Option<ReleasePreview>) -> PageResult {
    let mut filter = act.filter(visit).await?;
    let now = *filter.as_of.get_or_insert(visit.connector.as_of(visit.slug()).await?);
    let are_withdrawals = are_held_withdrawals(&filter);
    let groups = visit.connector.tally(visit.slug(), &filter).await?;
    let count = groups.iter().map(|group| group.count).sum();
    let picking = visit.fields.only(PICKING).with("as_of", now);
    let pipeline = visit.connector.pipeline(visit.slug()).await?;
    visit.show(&Confirm { visit, act, pipeline, count, groups, picking, are_withdrawals, preview })
}

pub(super) async fn confirm(visit: Visit, act: Act) -> PageResult {
    ask(&visit, act, None).await
}

/// The form again, with what would leave and what is wrong.
async fn try_release(mut visit: Visit, filter: &RecordFilter, decision: &Decision) -> PageResult {
    let preview = visit.connector.preview_release(visit.slug(), filter, decision).await?;
    visit.refusal = preview.require_matches().err().map(|error| Refusal::of(&error, "redactions"));
    ask(&visit, Act::Release, Some(preview)).await
}

pub(super) async fn carry_out(visit: Visit, act: Act) -> PageResult {
    let slug = visit.slug();
    let fields = &visit.fields;
    let filter = act.filter(&visit).await?;
    let after = filter.ids.first().map_or_else(|| visit.below_pipeline(""), |id| format!("/records/{id}"));
    let done = match act {
        Act::Replay => {
            replay(&visit, slug, &filter, ReplayOptions::default().force(fields.given("force").is_some())).await?
        }
        Act::Discard => match visit.connector.discard(slug, &filter, fields.get("reason")).await? {
            0 => {
                return visit
                    .finish_badly(&after, "Nothing was discarded: those records have changed since.".to_owned());
            }
            count => format!("Discarded {}.", counted(count, "record")),
        },
        Act::Release => {
            let paths = fields.get("redactions").lines().map(str::trim).filter(|path| !path.is_empty());
            let decision = Decision::new(fields.get("decision").trim(), fields.get("author").trim());
            let decision = paths.fold(decision, Decision::redact);
            if fields.get("do") == "try" {
                return try_release(visit, &filter, &decision).await;
            }
            format!("Released {}.", counted(visit.connector.release(slug, &filter, &decision).await?, "record"))
        }
    };
    visit.finish(&after, done)
}

/// Replays, and says how that went. The second of two clicks finds its work done, which is no error.
pub(super) async fn replay(visit: &Visit, slug: &str, filter: &RecordFilter, options: ReplayOptions) -> Result<String> {
    let replayed = visit.connector.replay(slug, filter, options).await?;
    let Some(seen) = filter.as_of.filter(|_| replayed == Replayed::default()) else { return summary(replayed) };
    let [id] = filter.ids[..] else {
        return Ok("Nothing was left to replay: those records have been replayed, or have changed, since.".to_owned());
    };
    let trace = visit.connector.trace(id).await?;
    let mut acts = trace.steps.iter().rev().filter(|step| step.actor.is_some());
    match acts.next().filter(|_| !seen.covers(&trace.record)).map(|step| step.event.as_str()) {
        Some("replayed" | "sent again" | "superseded") => Ok("Replayed 1 record.".to_owned()),
        _ => Err(invalid(format!("it was not replayed: it has changed since, and is now {}", trace.record.state))),
    }
}

/// It is an error if it had records and sent none.
fn summary(replayed: Replayed) -> Result<String> {
    let left = [
        (replayed.outdated, "Left alone, because a later version or a withdrawal exists"),
        (replayed.copied, "Left alone, because it has been sent again as a new record"),
        (replayed.unreadable, "Still unreadable"),
        (replayed.wiped, "Left alone, because the content was wiped"),
    ];
    let left: String =
        left.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(" {why}: {}.", number(count))).collect();
    let message = format!("Replayed {}.{left}", counted(replayed.replayed, "record"));
    if replayed.replayed == 0 { Err(invalid(message)) } else { Ok(message) }
}
