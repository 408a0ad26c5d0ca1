//! `each`: from an item to its members.

use std::convert::Infallible;

use super::{not_an_object, not_json, require_one_value};
use crate::json::{Case, Node, Path, Route, raw};
use crate::model::{Arrival, Cause, Doubt, EachSpec, Roster, Stage, Withdrawal};
use crate::reader::Collector;
use crate::reader::identity::Parent;
use crate::{Error, Result};

pub(crate) struct Each {
    path: Path,
    route: Route,
    parent_as: Option<String>,
}

/// An item, taken apart around its list.
struct SplitItem<'a> {
    before: &'a str,
    list: &'a str,
    after: &'a str,
}

impl SplitItem<'_> {
    /// Sources born of XML write one member bare.
    fn each_member(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        if !self.list.starts_with('[') {
            return visit(self.list);
        }
        raw::children(self.list, |_, member| visit(member)).map_err(Error::invalid)?
    }

    fn has_members(&self) -> bool {
        self.list.starts_with(['[', '{']) && !raw::is_empty(self.list)
    }

    /// The item as it would be with only this in its list.
    fn with_only(&self, member: &str) -> String {
        [self.before, "[", member, "]", self.after].concat()
    }
}

impl Each {
    pub(crate) fn new(spec: &EachSpec) -> Result<Self> {
        let path = Path::parse("each.path", spec.path.strip_suffix("[*]").unwrap_or(&spec.path))?;
        if path.steps().is_none_or(<[_]>::is_empty) {
            return Err(Error::setting("each.path", "this must name one list inside the record, like $.members"));
        }
        if spec.parent_as.as_deref() == Some("") {
            return Err(Error::setting("each.parent_as", "the key is empty; give one, like household"));
        }
        Ok(Self { route: Route::of(&path), path, parent_as: spec.parent_as.clone() })
    }

    /// Hands on the members. The inner error is why the item as a whole is a reject.
    pub(super) fn open(&self, item: &str, items: &mut Collector<'_>) -> Result<Result<(), String>> {
        let found = match self.find(item) {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        items.matched |= found.is_some();
        let split = found.as_ref().filter(|split| split.has_members());
        if split.is_none() && items.withdrawal.is_none() {
            items.keep_childless(item)?;
        }
        if split.is_none() && !items.reader.identity.knows_parents() && items.followed.is_none() {
            return Ok(Ok(()));
        }
        // Parsed without its members, so that a bad one costs only itself.
        let childless = found.as_ref().map_or_else(|| item.to_owned(), |split| split.with_only(""));
        let (entry, parent, mut roster) = match self.read_parent(&childless, item, found.is_some(), items) {
            Ok(read) => read,
            Err(reason) => return Ok(split.map_or(Ok(()), |_| Err(reason))),
        };
        let mut nth = 0;
        if let Some(split) = split {
            split.each_member(|member| {
                nth += 1;
                // A rejected member is replayed alone, so its place is no longer known.
                let place = items.has_whole_item().then_some(nth as usize);
                let alone = || split.with_only(member).into();
                let read = self.read_member(member, entry.as_deref(), &parent, place, items);
                roster.iter_mut().for_each(|roster| enrol(roster, read.as_ref().ok()));
                let arrival = match read {
                    // Another parent may list it too, which its roster takes into account.
                    _ if items.withdrawal.is_some() && roster.is_some() => return Ok(()),
                    Ok(member) => items.unless_twin_member(member, nth, alone),
                    Err(reason) => items.rejected(alone(), Stage::Item, reason),
                };
                items.keep(arrival)
            })?;
        }
        roster.map_or(Ok(()), |roster| items.keep_roster(roster)).map(Ok)
    }

    /// What its members gain, what they take from it, and its roster as yet without them.
    fn read_parent(
        &self,
        childless: &str,
        item: &str,
        has_list: bool,
        items: &Collector<'_>,
    ) -> Result<(Option<String>, Parent, Option<Roster>), String> {
        let Collector { reader, traits, .. } = items;
        let mut tree = items.parse(childless)?;
        require_one_value(&tree)?;
        Path::remove_all(std::slice::from_ref(&self.path), Case::Exact, &mut tree);
        let entry = self.entry_for(&tree);
        let parent = reader.identity.of_parent(&tree, item, traits, items.fetched, items.followed.as_deref())?;
        let roster = parent.key.filter(|_| items.has_whole_item() || items.withdrawal.is_some()).map(|key| {
            let name = self.path.steps().and_then(|steps| steps.last()?.key.as_ref());
            let is_told = has_list || name.is_some_and(|name| traits.repeats.contains(name));
            let removal = || Withdrawal { cause: Cause::Removed, doubt: (!is_told).then_some(Doubt::NoList) };
            let withdrawal = items.withdrawal.as_ref().map_or_else(removal, Withdrawal::for_members);
            let version = reader.identity.inherited_version(tree, &parent, traits);
            Roster { version, is_by_place: reader.identity.goes_by_place(), ..Roster::new(key, withdrawal) }
        });
        Ok((entry, parent, roster))
    }

    /// `None` if the list is absent. It may be null or empty text.
    fn find<'a>(&self, item: &'a str) -> Result<Option<SplitItem<'a>>, String> {
        serde_json::from_str::<serde::de::IgnoredAny>(item).map_err(|error| not_json(&error))?;
        if !item.starts_with('{') {
            return Err(not_an_object(raw::describe(item)));
        }
        let mut list = None;
        let mut repeated = false;
        let walk = self.route.follow(item, &mut |found| {
            if let Some(found) = found.filter(|found| *found != "null" || list.is_none()) {
                repeated |= list.replace(found).is_some_and(|earlier| earlier != "null");
            }
            Ok::<(), Infallible>(())
        });
        let Ok(()) = walk.map_err(|error| not_json(&error))?;
        let Some(list) = list else { return Ok(None) };
        if repeated || !(list.starts_with(['[', '{']) || ["null", "\"\""].contains(&list)) {
            let what = if repeated { "a repeated key" } else { raw::describe(list) };
            return Err(format!("`each.path` `{}` finds {what}, not one list; point it at the members", self.path));
        }
        let start = list.as_ptr().addr() - item.as_ptr().addr();
        Ok(Some(SplitItem { before: &item[..start], list, after: &item[start + list.len()..] }))
    }

    /// The text `"key":{…}` that each member gains.
    fn entry_for(&self, parent: &Node<'_>) -> Option<String> {
        let key = Node::from(self.parent_as.as_deref()?);
        Some(format!("{}:{}", key.to_json().as_str(), parent.to_json().as_str()))
    }

    fn read_member(
        &self,
        member: &str,
        entry: Option<&str>,
        parent: &Parent,
        place: Option<usize>,
        items: &Collector<'_>,
    ) -> Result<Arrival, String> {
        let Some(own) = member.strip_suffix('}').map(str::trim_ascii_end) else {
            let what = raw::describe(member);
            return Err(format!("the member is {what}, and a record must be an object; check `each.path`"));
        };
        let annotated = items.annotated(member);
        let member = annotated.as_deref().unwrap_or(member);
        let own = annotated.as_ref().map_or(own, |text| &text[..text.len() - 1]);
        let text = match entry {
            Some(entry) => [own, if own == "{" { "" } else { "," }, entry, "}"].concat(),
            None => member.to_owned(),
        };
        let record = items.parse(&text)?;
        if let (Node::Object(fields), Some(key)) = (&record, &self.parent_as)
            && fields.iter().filter(|(name, _)| name == key).count() > 1
        {
            return Err(format!("the member has a field `{key}` of its own; choose another `each.parent_as`"));
        }
        require_one_value(&record)?;
        let arrival = items.reader.identity.of_member(record, &items.record_traits(), parent, place)?;
        Ok(Arrival { original: text.into(), ..arrival })
    }
}

/// `member` is `None` if it could not be read.
fn enrol(roster: &mut Roster, member: Option<&Arrival>) {
    match member {
        Some(Arrival { external_id, version, .. }) => {
            roster.members.extend(external_id.clone());
            // Its own versions need not run with its parent's.
            roster.version.take_if(|of_parent| version.as_ref() != Some(of_parent));
        }
        None if roster.withdrawal.cause == Cause::Removed => roster.withdrawal.doubt = Some(Doubt::UnreadMember),
        None => {}
    }
}
