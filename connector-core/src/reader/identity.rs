//! A record's id, version and digest.

use crate::encoding::is_digits;
use crate::json::{Case, Hop, Node, Path};
use crate::model::{Arrival, Digest, PipelineSpec, Record, Roster, Traits};
use crate::person::bare;
use crate::splitter::Notation;
use crate::transport::Layout;
use crate::transport::cursor::Cursor;
use crate::{Error, Result};

/// Ids and versions are indexed, and databases bound what an index holds.
const LONGEST: usize = 1024;

/// The pipeline's own paths, which read a record, and the transport's, which read an item before `each` opens it.
pub(super) struct Identity {
    own: Paths,
    source: Paths,
    /// With `each`, where a record carries its item, if it does.
    each: Option<Option<String>>,
    /// With `each`, where the pipeline says that an item's own id is.
    parent: Paths,
    has_parent_path: bool,
    /// Several of the source's items may have one id, and each is taken back by itself.
    has_own_items: bool,
    cursor: Option<Cursor>,
    notation: Notation,
}

struct Paths {
    /// For each part of the id, the paths to try in turn.
    id: Vec<Vec<Path>>,
    version: Vec<Path>,
    ignored: Vec<Path>,
}

/// What the members of one item take from it.
pub(super) struct Parent {
    /// Set if its members are known by it.
    id: Option<String>,
    version: Option<String>,
    /// Set if its next version can be told for the same parent.
    pub(super) key: Option<i64>,
}

/// Whether a record with no id has its digest for one, as nothing else could tell that its source has repeated it.
fn is_known_by_content(traits: &Traits, fetched: bool) -> bool {
    fetched && !traits.is_no_repeat
}

impl Identity {
    pub(super) fn new(spec: &PipelineSpec, layout: &Layout) -> Result<Self> {
        let id_paths = spec.id_path.as_ref().map(|paths| paths.as_slice());
        if id_paths.is_some_and(<[_]>::is_empty) {
            return Err(Error::setting("id_path", "the list is empty; give at least one path, or remove the key"));
        }
        let own = Paths::new(id_paths.unwrap_or_default(), spec.version_path.as_slice(), &spec.ignore_paths)?;
        let source = Paths::new(&layout.id_path, &layout.version_paths, &layout.ignore_paths)?;
        let parent = match spec.each.as_ref().and_then(|each| each.id_path.as_ref()) {
            Some(paths) => Paths::new(paths.as_slice(), &[], &[]).map_err(|error| error.under("each"))?,
            None if source.id.is_empty() => Paths::new(own.id_of_parent(spec).as_slice(), &[], &[])?,
            None => Paths::new(&[], &[], &[])?,
        };
        Ok(Self {
            has_own_items: layout.takes_back && spec.each.is_none() && !own.id.is_empty(),
            own,
            source,
            parent,
            has_parent_path: spec.each.as_ref().is_some_and(|each| each.id_path.is_some()),
            each: spec.each.as_ref().map(|each| each.parent_as.clone()),
            cursor: layout.cursor.clone(),
            notation: Notation::of(spec.format.as_ref()),
        })
    }

    /// An arrival that lacks only its row and its text, or why the record is a reject.
    pub(super) fn of_record(&self, mut record: Node<'_>, traits: &Traits, fetched: bool) -> Result<Arrival, String> {
        self.notation.blank(&mut record, traits);
        let case = Case::of(traits);
        let (id, version) = match &self.each {
            None => {
                let paths = if self.own.id.is_empty() { &self.source } else { &self.own };
                (paths.id(&record, traits)?, self.version(&record, case))
            }
            // A member that is read again without its item.
            Some(key) => {
                let parent = key.as_deref().and_then(|key| record.member(key));
                (self.own.id(&record, traits)?, self.own.version(&record, case).or_else(|| self.version(parent?, case)))
            }
        };
        let digest = self.digest(&mut record, case);
        Ok(self.arrival(
            id.or_else(|| is_known_by_content(traits, fetched).then(|| digest.to_string())),
            version,
            digest,
            traits,
        ))
    }

    /// The id of the source's item, if its record goes by another id.
    pub(super) fn id_of_item<'a>(&self, item: impl FnOnce() -> Option<Node<'a>>, traits: &Traits) -> Option<String> {
        self.source.id(&self.has_own_items.then(item)??, traits).ok()?
    }

    /// Whether a stored record's content gives another id than it has, or none. `None` if no path reads one.
    pub(super) fn renames(&self, record: &Record) -> Option<bool> {
        match self.of_record(Node::of_content(record.content()?)?, &record.traits, false) {
            Ok(today) => Some(today.external_id? != *record.external_id.as_ref()?),
            Err(_) => Some(true),
        }
    }

    /// The cursor and its path, if a read of everything leaves out what lies before its `start`.
    pub(super) fn bound(&self) -> Option<(&Cursor, &str)> {
        self.cursor.as_ref().and_then(|cursor| Some((cursor, cursor.bounded_path()?)))
    }

    /// Whether a stored record is known not to lie there.
    pub(super) fn reaches(&self, record: &Record) -> bool {
        let Some((cursor, path)) = self.bound() else { return true };
        if let Some(version) = record.version.as_deref().filter(|_| self.own.version.is_empty()) {
            return cursor.reaches(version);
        }
        let by_content = || {
            let (tree, path) = (Node::of_content(record.content()?)?, Path::parse("path", path).ok()?);
            let item = self.each.as_ref().map_or(Some(&tree), |key| tree.member(key.as_deref()?))?;
            Some(cursor.reaches(path.first_in(Case::of(&record.traits), item)?.scalar_text()?))
        };
        by_content().unwrap_or(false)
    }

    pub(super) fn has_id_path(&self) -> bool {
        !self.own.id.is_empty() || !self.source.id.is_empty()
    }

    /// Whether two records of one id can meet, with nothing to say which is the later.
    pub(super) fn may_have_twins(&self) -> bool {
        !self.own.id.is_empty() && self.own.version.is_empty()
    }

    pub(super) fn knows_parents(&self) -> bool {
        !self.parent.id.is_empty() || !self.source.id.is_empty()
    }

    pub(super) fn goes_by_place(&self) -> bool {
        self.own.id.is_empty()
    }

    /// `item` is the parent's text, members included.
    pub(super) fn of_parent(
        &self,
        parent: &Node<'_>,
        item: &str,
        traits: &Traits,
        fetched: bool,
        followed: Option<&str>,
    ) -> Result<Parent, String> {
        let id =
            match (followed, if self.parent.id.is_empty() { &self.source } else { &self.parent }.id(parent, traits)) {
                (Some(followed), _) => Some(followed.to_owned()),
                (None, id) if self.has_parent_path => id.map_err(|why| why.replace("`id_path`", "`each.id_path`"))?,
                (None, id) if self.goes_by_place() => id?,
                (None, id) => id.unwrap_or_default(),
            };
        let key = traits.parent.or(id.as_deref().map(Roster::key_of));
        let by_content = || is_known_by_content(traits, fetched).then(|| self.item_digest(item).to_string());
        let id = if self.goes_by_place() { id.or_else(by_content) } else { None };
        Ok(Parent { id, version: self.version(parent, Case::of(traits)), key })
    }

    /// The version that a member has if it has none of its own.
    pub(super) fn inherited_version(&self, tree: Node<'_>, parent: &Parent, traits: &Traits) -> Option<String> {
        let as_carried = self.each.iter().flatten().next().map(|key| Node::Object(vec![(key.as_str().into(), tree)]));
        let version = as_carried.and_then(|member| self.own.version(&member, Case::of(traits)));
        self.arrival(None, version.or_else(|| parent.version.clone()), Digest::default(), traits).version
    }

    /// With no `id_path`, a member is known by its parent and its place, so that none can pass for another.
    pub(super) fn of_member(
        &self,
        mut record: Node<'_>,
        traits: &Traits,
        parent: &Parent,
        place: Option<usize>,
    ) -> Result<Arrival, String> {
        let id = self.own.id(&record, traits)?;
        let case = Case::of(traits);
        let version = self.own.version(&record, case).or_else(|| parent.version.clone());
        let digest = self.digest(&mut record, case);
        let external_id = id.or_else(|| {
            let place = place.map_or_else(|| digest.to_string(), |place| place.to_string());
            Some(format!("{}|{place}", parent.id.as_ref()?))
        });
        let mut member = self.arrival(external_id, version, digest, traits);
        member.traits.parent = parent.key;
        Ok(member)
    }

    fn arrival(&self, id: Option<String>, version: Option<String>, digest: Digest, traits: &Traits) -> Arrival {
        let version = match &self.cursor {
            Some(cursor) => version.map(|version| cursor.version(version)),
            None => version,
        };
        Arrival { external_id: id, version, digest, traits: traits.clone(), ..Arrival::default() }
    }

    fn version(&self, item: &Node<'_>, case: Case) -> Option<String> {
        if self.own.version.is_empty() { &self.source } else { &self.own }.version(item, case)
    }

    fn digest(&self, record: &mut Node<'_>, case: Case) -> Digest {
        self.own.forget(record, case);
        let item = match &self.each {
            None => Some(&mut *record),
            Some(key) => key.as_deref().and_then(|key| record.member_mut(key)),
        };
        if let Some(item) = item {
            self.source.forget(item, case);
        }
        record.digest()
    }

    pub(super) fn item_digest(&self, item: &str) -> Digest {
        // A member that is a reject may keep the whole from being parsed.
        let Some(Ok(mut tree)) = Node::can_hold(item).then(|| Node::parse(item)) else { return Digest::of(item) };
        self.own.forget(&mut tree, Case::Exact);
        self.source.forget(&mut tree, Case::Exact);
        if let Some(Some(key)) = &self.each {
            tree = Node::Object(vec![(key.as_str().into(), tree)]);
            self.own.forget(&mut tree, Case::Exact);
        }
        tree.digest()
    }
}

impl Paths {
    fn new(id: &[String], version: &[String], ignored: &[String]) -> Result<Self> {
        let parse = |key, paths: &[String]| paths.iter().map(|path| Path::parse(key, path)).collect::<Result<_>>();
        Ok(Self {
            id: id.iter().map(|text| alternatives(text)).collect::<Result<_>>()?,
            version: parse("version_path", version)?,
            ignored: parse("ignore_paths", ignored)?,
        })
    }

    /// Where the parent's id is, if a part of its members' is the field that it calls its `id`.
    fn id_of_parent(&self, spec: &PipelineSpec) -> Option<String> {
        let key = spec.each.as_ref()?.parent_as.as_deref()?;
        self.id.iter().filter(|_| self.id.len() > 1).find_map(|part| match &part[..] {
            [only] => match only.steps()? {
                [first, second] if first.key.as_deref() == Some(key) => {
                    second.key.clone().filter(|name| bare(name) == "id").map(|name| Path::spell(&[Hop::Name(name)]))
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// The parts of a composite are joined by `|`. Stored ids depend on this staying as it is.
    fn id(&self, record: &Node<'_>, traits: &Traits) -> Result<Option<String>, String> {
        let id = match &self.id[..] {
            [] => return Ok(None),
            [paths] => id_part(paths, record, traits)?.to_owned(),
            parts => {
                let escaped =
                    |paths: &Vec<Path>| Ok(id_part(paths, record, traits)?.replace('\\', r"\\").replace('|', r"\|"));
                parts.iter().map(escaped).collect::<Result<Vec<_>, String>>()?.join("|")
            }
        };
        if !is_storable(&id) {
            return Err(format!("the id is over {LONGEST} bytes; point `id_path` at a plain id"));
        }
        Ok(Some(id))
    }

    /// What is no usable version counts as none: such records are ordered by arrival.
    fn version(&self, record: &Node<'_>, case: Case) -> Option<String> {
        let found = |path: &Path| path.first_in(case, record)?.scalar_text().filter(|text| !text.is_empty());
        self.version.iter().find_map(found).filter(|version| is_storable(version)).map(str::to_owned)
    }

    fn forget(&self, record: &mut Node<'_>, case: Case) {
        Path::remove_all(&self.ignored, case, record);
    }
}

/// Reads `a || b`. A JSONPath's filter may hold `||` too, so one whole path comes first.
fn alternatives(text: &str) -> Result<Vec<Path>> {
    match Path::parse("id_path", text) {
        Ok(path) if text.starts_with('$') => Ok(vec![path]),
        _ => text.split("||").map(|path| Path::parse("id_path", path.trim())).collect(),
    }
}

fn id_part<'n>(paths: &[Path], record: &'n Node<'_>, traits: &Traits) -> Result<&'n str, String> {
    let found = || paths.iter().filter_map(|path| path.first_in(Case::of(traits), record));
    let what = match (found().filter_map(Node::scalar_text).find(|text| !text.trim().is_empty()), found().next()) {
        (Some(id), _) if traits.is_row() && is_rounded(id) => {
            return Err("the id has an exponent, so a spreadsheet has rounded it; \
                        export it again from its source, with that column as text"
                .to_owned());
        }
        (Some(id), _) => return Ok(id),
        (None, Some(node)) => node.scalar_text().map_or(node.describe(), |_| "empty text").to_owned(),
        (None, None) => match paths.iter().find_map(|path| nearest(path, record, traits)) {
            Some(key) => format!("nothing, and the nearest is `{}`", Path::spell(&[Hop::Name(key.to_owned())])),
            None => "nothing".to_owned(),
        },
    };
    let paths = paths.iter().map(Path::to_string).collect::<Vec<_>>().join(" || ");
    Err(format!("the id is missing: `id_path` `{paths}` finds {what}; correct the path, or give the record an id"))
}

/// The keys of free-form JSON may be about a person, so one is named only if it is the path's own.
fn nearest<'n>(path: &Path, record: &'n Node<'_>, traits: &Traits) -> Option<&'n str> {
    let names = Vec::from_iter(path.steps()?.iter().filter_map(|step| step.key.as_deref()));
    let key = record.nearest_key(names.iter().copied());
    key.filter(|key| traits.columns.is_some() || Case::Any.matches(&names.join("."), key))
}

/// As `1.23457E+17`.
fn is_rounded(id: &str) -> bool {
    let Some((mantissa, exponent)) = id.split_once(['E', 'e']) else { return false };
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    // With neither a sign nor a fraction, it may be a code.
    let exponent = exponent.strip_prefix('+').unwrap_or(if fraction.is_empty() { "" } else { exponent });
    whole.len() == 1 && is_digits(whole) && (fraction.is_empty() || is_digits(fraction)) && is_digits(exponent)
}

fn is_storable(text: &str) -> bool {
    text.len() <= LONGEST
}
