//! The paths that a mapping reads, held against a source whose columns are fixed.

use crate::json::{Case, Hop, Node, Path};
use crate::model::{Columns, Traits};
use crate::splitter::is_copy_of;

/// Central adds these to a submission, with keys that vary.
const BESIDE_THE_FORM: [&str; 2] = ["__system", "__attachments"];

#[derive(Clone)]
pub(crate) struct Reads {
    pub(crate) paths: Vec<Read>,
    /// Writes a path in the mapping's language.
    pub(crate) spell: fn(&[Hop]) -> String,
    /// How that language says that a column may be absent.
    pub(crate) hint: &'static str,
}

#[derive(Clone)]
pub(crate) struct Read {
    /// As a message shows it.
    pub(crate) text: String,
    /// From the top of the record.
    pub(crate) hops: Vec<Hop>,
    /// The path itself, where it is stricter than its hops.
    pub(crate) exact: Option<Path>,
    /// It uses all that lies below its end.
    pub(crate) takes_all: bool,
    pub(crate) need: Need,
    /// The hops before this one lead to a list, for which another path answers.
    pub(crate) checked_from: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Column,
    /// It has a default.
    Defaulted,
    Optional,
}

/// Where one branch of a path ends.
pub(crate) enum End<'n> {
    Found,
    /// This value has nothing under the hop of this number.
    Absent(&'n Node<'n>, usize),
}

impl Read {
    /// A branch that meets null or an empty list has no end: it shows nothing about the rest of the path.
    pub(crate) fn follow<'n>(&self, node: &'n Node<'n>, depth: usize, case: Case, visit: &mut impl FnMut(End<'n>)) {
        match (self.hops.get(depth), node) {
            (None, _) => visit(End::Found),
            (_, Node::Null) => {}
            (Some(Hop::Name(name)), _) => match node.member_in(case, name) {
                Some(child) => self.follow(child, depth + 1, case, visit),
                None if depth < self.checked_from => {}
                None => visit(End::Absent(node, depth)),
            },
            (Some(Hop::Items), _) => node.repeats().iter().for_each(|item| self.follow(item, depth + 1, case, visit)),
            (Some(Hop::Values), _) => node.children().for_each(|child| self.follow(child, depth + 1, case, visit)),
        }
    }

    /// Whether a record of this source would have the name at `depth`, if the source had such a column.
    fn is_fixed(&self, holder: &Node<'_>, depth: usize, traits: &Traits) -> bool {
        let mut names = self.hops[..=depth].iter().rev().map(Hop::name);
        if self.hops[..depth].contains(&Hop::Values) && !matches!(holder, Node::Object(_))
            || names.clone().flatten().any(|name| BESIDE_THE_FORM.contains(&name))
        {
            return false;
        }
        match traits.columns {
            Some(Columns::Form) => {
                // A repeat's link goes with it.
                let name = names.next().flatten().and_then(|name| name.split('@').next()).unwrap_or_default();
                let is_place = holder.member("coordinates").is_some() || names.next() == Some(Some("properties"));
                !is_place && !traits.repeats.iter().any(|repeat| Case::Any.matches(name, repeat))
            }
            Some(Columns::Query) => depth == 0,
            _ => true,
        }
    }
}

impl Reads {
    /// Leaves out the paths into keys that the pipeline itself adds.
    pub(crate) fn without(mut self, is_added: impl Fn(&str) -> bool) -> Self {
        self.paths.retain(|read| !read.hops.first().and_then(Hop::name).is_some_and(&is_added));
        self
    }

    /// Fails if a path names a column that the record's source lacks, or has twice.
    pub(crate) fn require_columns(&self, record: &Node<'_>, traits: &Traits) -> Result<(), String> {
        for read in self.paths.iter().filter(|_| traits.columns.is_some()) {
            let mut miss = None;
            read.follow(record, 0, Case::Any, &mut |end| {
                let (End::Absent(holder, depth), None) = (end, &miss) else { return };
                if read.is_fixed(holder, depth, traits) {
                    miss = self.explain(read, record, holder, depth);
                }
            });
            miss.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// `None` if the mapping allows for it.
    fn explain(&self, read: &Read, record: &Node<'_>, holder: &Node<'_>, depth: usize) -> Option<String> {
        let beside = |depth: usize, key: &str| (self.spell)(&[&read.hops[..depth], &[Hop::Name(key.into())]].concat());
        let text = &read.text;
        let name = read.hops[depth].name()?;
        let mut keys = holder.members().iter().map(|(key, _)| key);
        if let Some(copy) = keys.find(|key| Case::Any.matches(name, key) || is_copy_of(name, key)) {
            let one = beside(depth, copy);
            return Some(format!("`{text}` names several columns; rename them, or choose one, such as `{one}`"));
        }
        if read.need != Need::Column {
            return None;
        }
        let nearest = match holder {
            // As written it has its indexes, as in the column `crop[0]`.
            _ if depth == 0 => record.nearest_key([text.trim_start_matches("$root")]).map(|key| beside(0, key)),
            Node::List(_) => Some((self.spell)(&[&read.hops[..depth], &[Hop::Items], &read.hops[depth..]].concat())),
            Node::Object(_) => {
                holder.nearest_key(read.hops[depth..].iter().filter_map(Hop::name)).map(|it| beside(depth, it))
            }
            _ => record.nearest_key(read.hops.iter().filter_map(Hop::name)).map(|key| beside(0, key)),
        };
        let nearest = nearest.map(|path| format!(", and the nearest is `{path}`")).unwrap_or_default();
        Some(format!("`{text}` names no column of the source{nearest}; correct it, or {}", self.hint))
    }
}
