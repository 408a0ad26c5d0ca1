//! Where paging stands, and the guards against skipping rows and going round in circles.

use serde::{Deserialize, Serialize};

use crate::Failure;

const MOST_ANCHORS: usize = 16;
const MOST_SETBACKS: u32 = 25;
const MOST_REPEATS: u32 = 2;
const MOST_EMPTY_PAGES: u32 = 100;

/// The default is the first page.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Place {
    /// The link or token to follow.
    pub(super) pointer: Option<String>,
    /// The rows or pages to skip.
    pub(super) skip: u64,
    /// The last row of each recent page. All before such a row has been read, so a page that holds one has no gap.
    anchors: Vec<i64>,
    /// The page before was too short to share a row with this one.
    pub(super) unanchored: bool,
    /// The most rows that a page has had.
    pub(super) widest: u64,
    furthest: u64,
    /// Steps back since `furthest` last grew.
    setbacks: u32,
    empty_pages: u32,
    circle: Circle,
}

/// Brent's way of finding a cycle of any length in constant space.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Circle {
    steps: u64,
    landmark: Option<i64>,
    repeats: u32,
}

impl Place {
    pub(super) fn is_anchor(&self, row: i64) -> bool {
        self.anchors.contains(&row)
    }

    /// Goes on to `skip`, from a page that ended with this row.
    pub(super) fn step_on(&mut self, skip: u64, last_row: i64) {
        if self.anchors.len() == MOST_ANCHORS {
            self.anchors.remove(0);
        }
        self.anchors.push(last_row);
        self.skip = skip;
        if skip > self.furthest {
            (self.furthest, self.setbacks) = (skip, 0);
        }
    }

    /// Goes back, because rows have moved up and some may lie between the last page and this one.
    pub(super) fn step_back(&mut self, by: u64) -> Result<(), Failure> {
        self.skip = self.skip.saturating_sub(by.max(1));
        self.circle = Circle::default();
        self.setbacks += 1;
        if self.setbacks > MOST_SETBACKS {
            return Err(Failure::retry(
                "the source's records keep changing between pages, so some could be skipped; ask for a fixed order, \
                 and list in `ignore_paths` any field that differs on every request",
            ));
        }
        Ok(())
    }

    /// Notes a page that leads on to another. Pages that are the same have the same signature.
    pub(super) fn pass(&mut self, signature: i64, is_empty: bool) -> Result<(), Failure> {
        self.empty_pages = if is_empty { self.empty_pages + 1 } else { 0 };
        let circle = &mut self.circle;
        circle.repeats += u32::from(circle.landmark == Some(signature));
        circle.steps += 1;
        if circle.steps.is_power_of_two() {
            circle.landmark = Some(signature);
        }
        let cause = if circle.repeats > MOST_REPEATS {
            "the paging repeats itself: the source keeps giving the same page"
        } else if self.empty_pages > MOST_EMPTY_PAGES {
            "the paging never ends: the source keeps giving empty pages that lead on to others"
        } else {
            return Ok(());
        };
        Err(Failure::configuration(format!("{cause}; check the kind, `path` and `param` of `paging`")))
    }
}
