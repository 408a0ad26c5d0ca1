//! Where paging stands, and the guards against skipping rows and going round in circles.

use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::model::Digest;

const LONGEST_TRAIL: usize = 16;
const MOST_SETBACKS: u32 = 25;
const MOST_CIRCLES: u32 = 2;
const MOST_EMPTY_PAGES: u32 = 100;
/// A page can come twice because just so many rows were put before it.
const REPEATS_AT_THE_END: u32 = 2;

/// How a page is shown to follow the one before with no gap, since a deletion moves the rows behind it up.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Guard {
    /// It is the first, or the source keeps the place itself.
    #[default]
    None,
    /// It starts with the last row of the one before.
    Overlap,
    /// It cannot overlap, so the one before must still end as it did.
    Recheck,
}

/// A link or a token.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pointer {
    pub(super) text: String,
    pub(super) is_number: bool,
}

/// One page to ask for. The default is the first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stop {
    pub(super) pointer: Option<Pointer>,
    /// The rows or pages to skip.
    pub(super) skip: u64,
    pub(super) guard: Guard,
    /// The pages before it, and their rows.
    pub(super) depth: u64,
    pub(super) listed: u64,
    /// It passed by a recheck, which a deletion and then an insertion can fool.
    pub(super) is_unsure: bool,
    /// The ids of the page before it.
    pub(super) follows: Option<Ids>,
}

impl Stop {
    pub(super) fn skipping(skip: u64, guard: Guard) -> Self {
        Self { skip, guard, ..Self::default() }
    }

    pub(super) fn at(pointer: Pointer, guard: Guard) -> Self {
        Self { pointer: Some(pointer), guard, ..Self::default() }
    }
}

/// What tells one page from another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outline {
    pub(super) rows: u64,
    /// The fingerprints of its first and last rows.
    pub(super) ends: Option<(i64, i64)>,
    pub(super) ids: Option<Ids>,
}

/// Digests of a page's ids, which tell it even if some field differs on every request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ids {
    pub(super) last: i64,
    /// The last alone would not do, since an edit can move its row.
    pub(super) all: i64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Place {
    pub(super) stop: Stop,
    /// The stops that lead here, as far as they are needed to go back.
    trail: Vec<Stop>,
    /// The last row of each recent page. All before such a row has been read, so a page that holds one has no gap.
    anchors: Vec<i64>,
    /// The least that the source has said that it holds.
    pub(super) total: Option<u64>,
    previous: Outline,
    repeats: u32,
    /// Pages in a row that had the ids of the one before.
    repeats_of_ids: u32,
    furthest: u64,
    /// Steps back since `furthest` last grew.
    setbacks: u32,
    empty_pages: u32,
    circle: CycleCheck,
}

/// Brent's way of finding a cycle of any length in constant space.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct CycleCheck {
    steps: u64,
    landmark: Option<i64>,
    repeats: u32,
}

impl Place {
    pub(super) fn is_anchor(&self, row: i64) -> bool {
        self.anchors.contains(&row)
    }

    pub(super) fn stop_before(&self) -> Option<&Stop> {
        self.trail.last()
    }

    /// Takes a page that holds an anchor, and says whether that shows it to have no gap.
    ///
    /// Where pages do not overlap it means that rows were inserted, perhaps in time to fool the last recheck.
    pub(super) fn trusts_anchor(&mut self) -> bool {
        let is_first_visit = self.stop.guard == Guard::Recheck && self.setbacks == 0;
        let is_in_doubt = is_first_visit && self.trail.last().is_some_and(|before| before.is_unsure);
        if is_in_doubt {
            self.anchors.pop();
        }
        !is_in_doubt
    }

    pub(super) fn is_repeat(&self, page: Outline) -> bool {
        page.ends.is_some() && page == self.previous
    }

    /// Whether the source gives this page whatever it is asked.
    pub(super) fn is_stuck_at(&self, page: Outline) -> bool {
        self.is_repeat(page) && self.repeats + 1 >= REPEATS_AT_THE_END
    }

    /// Whether it keeps giving the same ids with other content.
    pub(super) fn is_stuck_at_ids_of(&self, page: Outline) -> bool {
        self.repeats_ids(page) && !self.is_repeat(page) && self.repeats_of_ids + 1 >= REPEATS_AT_THE_END
    }

    fn repeats_ids(&self, page: Outline) -> bool {
        page.ids.is_some() && page.ids == self.previous.ids
    }

    /// How many rows the source has listed, with the `listed` of this page.
    pub(super) fn listed_with(&self, page: Outline, listed: u64) -> u64 {
        self.stop.listed + if self.is_repeat(page) { 0 } else { listed }
    }

    pub(super) fn step_on(&mut self, next: Stop, page: Outline, listed: u64) -> Result<(), Failure> {
        let is_empty = listed == 0;
        let listed = self.listed_with(page, listed).saturating_sub((next.guard == Guard::Overlap).into());
        let next = Stop { depth: self.stop.depth + 1, listed, follows: page.ids, ..next };
        self.repeats = if self.is_repeat(page) { self.repeats + 1 } else { 0 };
        self.repeats_of_ids = if self.repeats_ids(page) { self.repeats_of_ids + 1 } else { 0 };
        self.previous = page;
        self.anchors.extend(page.ends.map(|(_, last)| last));
        self.trail.push(std::mem::replace(&mut self.stop, next));
        let needed = if self.stop.guard == Guard::None { 0 } else { LONGEST_TRAIL };
        self.trail.drain(..self.trail.len().saturating_sub(needed));
        self.anchors.drain(..self.anchors.len().saturating_sub(LONGEST_TRAIL));
        if self.stop.depth > self.furthest {
            self.furthest = self.stop.depth;
            self.setbacks = 0;
        }
        let signature = Digest::of(format!("{page:?} {:?}", self.stop.pointer.as_ref().map(|it| &it.text)));
        self.watch_for_circles(signature.short(), is_empty)
    }

    /// Goes back by a page, or to the first, because rows have moved and some may lie between two pages.
    pub(super) fn step_back(&mut self) -> Result<(), Failure> {
        self.stop = self.trail.pop().unwrap_or_default();
        self.stop.is_unsure = false;
        self.previous = Outline::default();
        self.circle = CycleCheck::default();
        self.setbacks += 1;
        if self.setbacks > MOST_SETBACKS {
            return Err(Failure::retry(
                "the source's records keep changing between pages, so some could be skipped; ask for a fixed order, \
                 and list in `ignore_paths` any field that differs on every request",
            ));
        }
        Ok(())
    }

    fn watch_for_circles(&mut self, signature: i64, is_empty: bool) -> Result<(), Failure> {
        self.empty_pages = if is_empty { self.empty_pages + 1 } else { 0 };
        let circle = &mut self.circle;
        circle.repeats += u32::from(circle.landmark == Some(signature));
        circle.steps += 1;
        if circle.steps.is_power_of_two() {
            circle.landmark = Some(signature);
            circle.repeats = 0;
        }
        if circle.repeats > MOST_CIRCLES {
            return Err(endless("the paging repeats itself: the source goes round the same pages"));
        }
        if self.empty_pages > MOST_EMPTY_PAGES {
            return Err(endless("the paging never ends: the source keeps giving empty pages that lead on to others"));
        }
        Ok(())
    }
}

pub(super) fn endless(cause: &str) -> Failure {
    Failure::configuration(format!("{cause}; check the kind, `path` and `param` of `paging`"))
}
