//! Where numbered pages begin and end.

use std::time::Duration;

use super::Rest;
use super::paging::Method;
use super::place::{Guard, Outline, Stop};
use super::progress::{Progress, Walk};
use crate::Failure;
use crate::model::Category;
use crate::transport::cursor::Scan;

const WAIT_AFTER_404: Duration = Duration::from_secs(1);

/// A page that was asked for on trial.
pub(super) struct TrialPage {
    outline: Outline,
    /// It has seen that page alone.
    pub(super) scan: Scan,
    says_no_more: bool,
}

impl Rest {
    /// Settles the number that the source counts from, by asking it unless the settings say.
    pub(super) async fn find_first(&self, walk: &mut Walk) -> Result<(), Failure> {
        let usual = match self.paging.method {
            Method::Numbered(_) => walk.habits.counts_from_one.then_some(1),
            _ => Some(0),
        };
        walk.first = walk.first.or(self.paging.counting().and_then(|counting| counting.first)).or(usual);
        if walk.first.is_some() {
            return Ok(());
        }
        let zero = match self.try_page(walk, Some(0)).await {
            Err(busy) if busy.retry_after.is_some() => return Err(busy),
            zero => zero,
        };
        let one = self.try_page(walk, Some(1)).await?;
        let zero = match zero {
            Err(_) => self.try_page(walk, Some(0)).await,
            zero => zero,
        };
        let starts_at_zero = match zero {
            // A source that counts from 1 may give its first page for 0. So does one that has only a page 0 to give.
            Ok(zero) if zero.outline == one.outline && one.outline.rows > 0 => true,
            Ok(zero) if zero.outline.rows == 0 => {
                one.outline.rows == 0 && self.try_page(walk, Some(1)).await?.outline.rows == 0
            }
            // Or it may give its last.
            Ok(zero) => {
                let is_ascending = self.progress.as_ref().is_some_and(Progress::is_ascending);
                let is_last = zero.says_no_more || is_ascending && zero.scan.is_beyond(&one.scan);
                !is_last || one.outline.rows == 0
            }
            Err(refusal) => {
                // Later windows rely on this, so a failure that may pass is not enough.
                let is_certain = is_firm(&refusal) && one.outline.rows > 0;
                self.confirm_refusal(walk, refusal, &one).await?;
                walk.habits.counts_from_one = is_certain;
                false
            }
        };
        walk.first = Some((!starts_at_zero).into());
        Ok(())
    }

    /// Even a second failure of page 0 may pass. It is a refusal if page 1 is what the source starts with, or it takes no other.
    async fn confirm_refusal(&self, walk: &Walk, mut refusal: Failure, one: &TrialPage) -> Result<(), Failure> {
        let first_row = |page: &TrialPage| page.outline.ends.map(|(first, _)| first);
        match self.try_page(walk, None).await {
            Ok(unnumbered) if first_row(&unnumbered) == first_row(one) => return Ok(()),
            Err(second) if is_firm(&refusal) && is_firm(&second) => return Ok(()),
            _ => refusal.reason += ". That was for page 0; if it counts from 1, set `paging.first`",
        }
        Err(refusal)
    }

    pub(super) async fn try_page(&self, walk: &Walk, number: Option<u64>) -> Result<TrialPage, Failure> {
        let mut trial =
            Walk { scan: walk.scan.clone(), first: number.map(|_| 0), habits: walk.habits, ..Walk::default() };
        let page = self.ask(&trial, &Stop::skipping(number.unwrap_or(0), Guard::None)).await?;
        let text = page.text();
        let tree = self.parse(&page, &text)?;
        let (rows, _) = self.open(&page, &tree)?;
        trial.scan = Scan::default();
        if let Some(progress) = &self.progress {
            progress.observe(&mut trial, (&page.request, &page.reply), &tree, &rows)?;
        }
        let says_no_more = self.paging.says_more(&tree)? == Some(false);
        Ok(TrialPage { outline: self.finder.outline(&self.paged(&tree, &rows)), scan: trial.scan, says_no_more })
    }

    /// A 404 is the end only if it comes again, and for the next page too, after the page before has answered.
    pub(super) async fn confirm_not_found(&self, walk: &Walk) -> Result<(), Failure> {
        for skip in [walk.place.stop.skip + 1, walk.place.stop.skip] {
            if self.look_at(walk, &Stop::skipping(skip, Guard::None)).await?.rows > 0 {
                let reason = "the source answered 404 for a page of its `paging` that is not past the end; it will be asked again";
                return Err(Failure::unavailable(reason).after(WAIT_AFTER_404));
            }
        }
        Ok(())
    }
}

fn is_firm(failure: &Failure) -> bool {
    failure.category() == Category::Configuration
}
