//! `withdrawn_when` and `when`: which records take their id back.

use super::{Need, Read, Reads};
use crate::error::Problems;
use crate::json::{Case, Condition, Hop, Node, spell_in_filter};
use crate::model::{Cause, Doubt, PipelineSpec, Traits, Withdrawal};
use crate::splitter::Notation;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Filters {
    filters: Vec<Filter>,
    notation: Notation,
}

struct Filter {
    key: &'static str,
    condition: Condition,
    /// The answer that withdraws a record.
    withdraws_if: bool,
    cause: Cause,
    reads: Reads,
}

impl Filters {
    pub(crate) fn new(spec: &PipelineSpec) -> Result<Self> {
        let settings = [
            ("withdrawn_when", &spec.withdrawn_when, true, Cause::Flagged),
            ("when", &spec.when, false, Cause::Unwanted),
        ];
        let mut problems = Problems::default();
        let mut filters = Vec::new();
        for (key, text, withdraws_if, cause) in settings {
            let Some(text) = text else { continue };
            let Some(condition) = problems.take(Condition::parse(key, text))? else { continue };
            let reads = reads_of(&condition);
            let is_constant = |key: &str| spec.row_annotations.contains_key(key);
            if reads.clone().without(is_constant).paths.len() < reads.paths.len() {
                return Err(Error::setting(
                    key,
                    "a filter sees the record without `row_annotations`; name its own fields",
                ));
            }
            filters.push(Filter { key, condition, withdraws_if, cause, reads });
        }
        problems.finish().map(|()| Self { filters, notation: Notation::of(spec.format.as_ref()) })
    }

    /// Why the record is a withdrawal, if it is one. The error is why nobody can tell.
    pub(crate) fn judge(&self, content: &[u8], traits: &Traits) -> Result<Option<Withdrawal>, String> {
        let standing = traits.withdrawal.as_deref().filter(|withdrawal| !withdrawal.is_by_filter());
        if self.filters.is_empty() || standing.is_some() {
            return Ok(standing.cloned());
        }
        // The mapping says what is wrong with a damaged one.
        let Some(mut record) = str::from_utf8(content).ok().and_then(|text| Node::parse(text).ok()) else {
            return Ok(None);
        };
        self.notation.blank(&mut record, traits);
        let mut doubtful = None;
        for Filter { key, condition, withdraws_if, cause, reads } in &self.filters {
            reads.require_columns(&record, traits).map_err(|reason| format!("in `{key}`, {reason}"))?;
            let answer = condition.answer(&record, Case::of(traits));
            let answer =
                answer.map_err(|reason| format!("in `{key}`, {reason}; compare it with text, or correct it"))?;
            let withdrawal = Withdrawal { cause: cause.clone(), doubt: answer.missed.map(Doubt::Missed) };
            match answer.holds == *withdraws_if {
                true if withdrawal.is_sure() => return Ok(Some(withdrawal)),
                true => doubtful = doubtful.or(Some(withdrawal)),
                false => {}
            }
        }
        Ok(doubtful)
    }

    /// What a mapping reads, with their paths, for drift. A flag that only deleted records have may well find nothing.
    pub(crate) fn with_reads(&self, mut reads: Option<Reads>) -> Option<Reads> {
        for filter in &self.filters {
            let on_nothing = filter.condition.answer(&Node::Object(Vec::new()), Case::Exact);
            let matters = on_nothing.is_ok_and(|answer| answer.holds == filter.withdraws_if);
            let need = if matters { Need::Column } else { Need::Optional };
            let whole = || Reads { paths: vec![read(&[], Need::Optional)], ..filter.reads.clone() };
            let own = filter.reads.paths.iter().map(|read| Read { need, ..read.clone() });
            reads.get_or_insert_with(whole).paths.extend(own);
        }
        reads
    }
}

fn read(hops: &[Hop], need: Need) -> Read {
    Read { text: spell_in_filter(hops), hops: hops.to_vec(), exact: None, takes_all: true, need, checked_from: 0 }
}

fn reads_of(condition: &Condition) -> Reads {
    let (all, optional) = (condition.paths(), condition.optional_paths());
    let count = |paths: &[Vec<Hop>], hops: &[Hop]| paths.iter().filter(|other| *other == hops).count();
    let to_read = |hops: &Vec<Hop>| {
        // Asking only whether a column is there says nothing of its name.
        let is_guarded = (1..count(&all, hops)).contains(&count(&optional, hops));
        read(hops, if is_guarded { Need::Optional } else { Need::Column })
    };
    let hint = "ask first whether it is there, as in `@.a && @.a == 1`";
    Reads { paths: all.iter().map(to_read).collect(), spell: spell_in_filter, hint }
}
