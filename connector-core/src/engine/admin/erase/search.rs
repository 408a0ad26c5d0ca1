//! Finding a person among one pipeline's records and payloads. It only reads, and can go on where it stopped.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::parents::Parents;
use super::report::{EraseOptions, Holdings};
use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::base::{LARGEST_PAGE, LARGEST_READ_BYTES};
use crate::engine::catalog::PipelineRevision;
use crate::model::{Digest, Origin, Payload, PayloadId, Record, RecordFilter, RecordId, Stage};
use crate::person::{Details, ERASED, Person, Sighting, bare, parts_of};
use crate::reader::{Reader, Source, Start};
use crate::rules::{name_of_parent, name_of_part};
use crate::store::{Erasure, PayloadQuery};
use crate::task::compute;

const MOST_LOOK_ALIKES: usize = 20;

pub(super) struct Search {
    pub(crate) pipeline: Arc<PipelineRevision>,
    /// For what has no id of its own, such as a reject or a body.
    pub(crate) person: Person,
    /// For the records of other ids, where a field called `id` is somebody else's.
    as_reference: Person,
    /// Where ids are composite: the field of each part, and whether the person's id can be that part.
    parts: Vec<(String, bool)>,
    reader: Option<Arc<Reader>>,
    details: Details,
    payloads: HashSet<PayloadId>,
    /// Those of the bodies that held the person.
    pub(super) digests: HashSet<Digest>,
    pub(crate) files: Vec<PathBuf>,
    /// The decisions whose id has the person's, and whether only their records were released by each.
    pub(super) decisions: HashMap<String, bool>,
    /// In a follower, what is erased in the pipeline that it follows.
    parents: Parents,
    /// What was read from those, until it is placed in the erasure.
    pub(super) members: Vec<Record>,
    /// Only those members are wiped here. The same id would be somebody else's.
    is_for_members_only: bool,
    /// What is erased here, for this pipeline's followers.
    pub(super) erased: Parents,
    last_record: Option<RecordId>,
    last_payload: Option<PayloadId>,
    pub(super) erasure: Erasure,
    pub(super) holdings: Holdings,
}

impl AdminService<'_> {
    /// `home` is the pipeline whose id it is.
    pub(super) fn begin_search(
        &self,
        home: &PipelineRevision,
        pipeline: Arc<PipelineRevision>,
        id: &str,
        options: &EraseOptions,
        parents: Option<Parents>,
    ) -> Search {
        let own = self.id_fields(&pipeline);
        let is_home = pipeline.key == home.key;
        let references =
            if options.fields.is_empty() { self.fields_that_refer_to(home) } else { options.fields.clone() };
        let first = own.first().filter(|field| own.len() == 1 || options.fields.is_empty() && bare(field) == "id");
        // `$.person.id` is found under both names.
        let nested = first.filter(|field| bare(field) == "id").map(|field| field.replace(".id", "_id"));
        let person = Person::new(id, references.iter().chain(first).chain(&nested));
        let can_be = |(place, field): (usize, &String)| {
            let can_be = match &options.fields[..] {
                _ if !person.is_short() => true,
                // A later part is more often a line number or a season.
                [] => person.counts_in(field) && (place == 0 || person.is_distinctive() && bare(field).ends_with("id")),
                named => named.iter().any(|name| bare(name) == bare(field)),
            };
            (field.clone(), can_be)
        };
        let parts = if own.len() > 1 { own.iter().enumerate().map(can_be).collect() } else { Vec::new() };
        let is_for_members_only = parents.is_some() && !options.everywhere;
        let erased = is_home || options.everywhere || parents.is_some();
        let naming_erased = options.everywhere;
        let mut search = Search {
            as_reference: Person::new(id, &references),
            person,
            parts,
            reader: self.catalog.bare_reader(&pipeline),
            details: Details::default(),
            payloads: HashSet::new(),
            digests: HashSet::new(),
            files: Vec::new(),
            decisions: HashMap::new(),
            parents: parents.unwrap_or_default(),
            members: Vec::new(),
            is_for_members_only,
            erased: if is_home { Parents::of_id(id) } else { Parents::default() },
            last_record: None,
            last_payload: None,
            erasure: Erasure { pipeline: pipeline.key, keys: self.catalog.keys.tombstone_keys(), ..Erasure::default() },
            holdings: Holdings {
                pipeline: pipeline.spec.slug.clone(),
                erased,
                naming_erased,
                is_dry_run: options.dry_run,
                ..Holdings::default()
            },
            pipeline,
        };
        search.details.add_id(id);
        search.erasure.names.extend(search.parents.keys.iter().copied().map(name_of_parent));
        if is_home {
            search.ban_the_id();
        }
        search
    }

    /// The fields that make up a pipeline's external ids, in order.
    fn id_fields(&self, pipeline: &PipelineRevision) -> Vec<String> {
        if let Some(paths) = &pipeline.spec.id_path {
            return paths.as_slice().to_vec();
        }
        let mut fields = self.catalog.bare_layout(pipeline).unwrap_or_default().id_path;
        if pipeline.spec.each.is_some() {
            // A member is known by its parent's id and its place.
            fields = vec!["id".to_owned(); fields.len().max(1)];
            fields.push("place".to_owned());
        }
        fields
    }

    /// For `households` with its id at `$.code`: `household`, `household_id` and `code`.
    fn fields_that_refer_to(&self, home: &PipelineRevision) -> Vec<String> {
        let stem = home.spec.slug.strip_suffix('s').unwrap_or(&home.spec.slug);
        let own = Some(self.id_fields(home)).filter(|fields| matches!(&fields[..], [only] if bare(only) != "id"));
        ["", "_id", "_ids"].map(|ending| format!("{stem}{ending}")).into_iter().chain(own.unwrap_or_default()).collect()
    }

    pub(super) async fn go_on_searching(&self, mut search: Search) -> Result<Search> {
        let pipeline = Arc::clone(&search.pipeline);
        let mut walk =
            self.base.walk(pipeline.key, RecordFilter::all()).await?.with_content().starting_after(search.last_record);
        while let Some(page) = walk.page().await? {
            search = search.busy_with(move |search| page.iter().for_each(|record| search.see_record(record))).await?;
            walk.advance(Ok(())).await?;
        }
        self.place_members(&mut search).await?;
        loop {
            let query = PayloadQuery { after: search.last_payload, ..PayloadQuery::new(pipeline.key, LARGEST_PAGE) };
            let sizes = self.base.store.payloads(&query).await?;
            let mut bytes = 0;
            let fitting = sizes.iter().take_while(|payload| {
                bytes += payload.size as usize;
                bytes <= LARGEST_READ_BYTES
            });
            let query = PayloadQuery { limit: fitting.count().max(1), with_body: true, ..query };
            walk.room.settle_at(0);
            // A body is put together from its parts, and may then be inflated or unpacked.
            walk.room.resize(sizes.iter().take(query.limit).map(|payload| 3 * payload.size as usize).sum()).await?;
            let page = self.base.store.payloads(&query).await?;
            search =
                search.busy_with(move |search| page.iter().for_each(|payload| search.see_payload(payload))).await?;
            // A busy pipeline always has one more, so a short page is the end.
            if sizes.len() < LARGEST_PAGE && query.limit >= sizes.len() {
                return Ok(search);
            }
        }
    }
}

impl Search {
    pub(super) async fn busy_with(mut self, work: impl FnOnce(&mut Self) + Send + 'static) -> Result<Self> {
        compute(usize::MAX, move || {
            work(&mut self);
            self
        })
        .await
    }

    /// The words by which a stray copy of the person's text is known.
    pub(crate) fn words(&self) -> Vec<String> {
        self.details.words().cloned().collect()
    }

    fn ban_the_id(&mut self) {
        let id = &self.person.id;
        let names = &mut self.erasure.names;
        names.push(Digest::of(id));
        let places = self.parts.iter().enumerate().filter(|(_, (_, can_be))| *can_be);
        names.extend(places.map(|(place, _)| name_of_part(place, id)));
    }

    /// Whether this external id is the person's, or has theirs as a part.
    fn by_id(&self, external_id: &str) -> Sighting {
        let id = &self.person.id;
        if external_id == id {
            return Sighting::Yes;
        }
        if self.parts.is_empty() || !external_id.contains('|') {
            return Sighting::No;
        }
        let parts = parts_of(external_id);
        let matching = || self.parts.iter().zip(&parts).filter(|(_, part)| *part == id).map(|(field, _)| field);
        let is_parent = id.contains('|') && external_id.strip_prefix(id.as_str()).is_some_and(|it| it.starts_with('|'));
        if is_parent || matching().any(|(_, can_be)| *can_be) {
            return Sighting::Yes;
        }
        matching().next().map_or(Sighting::No, |(field, _)| Sighting::LookAlike(field.clone()))
    }

    fn see_record(&mut self, record: &Record) {
        self.last_record = Some(record.id);
        let id = record.external_id.as_ref().filter(|id| id.parse::<Digest>().ok() != Some(record.digest));
        let by_id = record.external_id.as_deref().map_or(Sighting::No, |id| self.by_id(id));
        let contents = || record.original.iter().chain(&record.correction);
        let sighting = |content: &Bytes| match (id, record.reject) {
            (Some(_), _) => self.as_reference.sighting(content),
            (None, Some(Stage::Body)) if self.is_packed_in(content, &Origin::default()) => Sighting::Yes,
            (None, _) => self.person.sighting(content),
        };
        let mut seen = Vec::from_iter(contents().map(sighting));
        let has_id = |text: &String| self.person.is_distinctive() && self.person.is_in(text.as_bytes());
        let is_named = seen.contains(&Sighting::Yes) || id.is_some_and(has_id);
        let is_quoted = record.error.as_ref().is_some_and(has_id);
        let is_member = self.parents.list(record);
        let is_wiped = match id {
            _ if is_member && (self.is_for_members_only || by_id != Sighting::Yes) => {
                self.holdings.records += 1;
                self.members.push(Record { original: None, correction: None, ..record.clone() });
                true
            }
            _ if self.is_for_members_only => {
                self.holdings.naming += u64::from(is_named);
                false
            }
            _ if by_id == Sighting::Yes => {
                self.ban_the_id();
                self.take_own(record)
            }
            None if is_named => !self.cut_from(record) && self.take_own(record),
            Some(id) if is_named => self.take_naming(record, id),
            _ => {
                seen.insert(0, by_id);
                self.note_look_alike(seen);
                false
            }
        };
        if is_wiped {
            contents().for_each(|content| self.details.add(content));
            self.payloads.insert(record.payload);
            // Another parent may list the very same member.
            self.erasure.names.extend(Some(record.digest).filter(|digest| *digest != Digest::default() && !is_member));
            self.holdings.discarded += u64::from(!record.state.is_settled());
        }
        self.holdings.errors += u64::from(is_quoted && !is_wiped && !is_named);
        if let Some(decision) = record.release.as_ref().filter(|decision| self.person.may_be_in(decision)) {
            *self.decisions.entry(decision.clone()).or_insert(true) &= is_wiped;
            self.erasure.undecided.extend(is_wiped.then_some(record.id));
        }
        let may_be_theirs = |id: &String| match is_wiped {
            true => self.person.may_be_in(id) || self.details.are_in(id),
            false => !self.person.is_short() && self.person.may_be_in(id),
        };
        self.erasure.correlated.extend(record.correlation_id.iter().any(may_be_theirs).then_some(record.id));
    }

    fn take_own(&mut self, record: &Record) -> bool {
        self.holdings.records += 1;
        let has_many = |json: &Bytes| memchr::memchr_iter(b'{', json).count() > 2;
        let is_whole_payload = match record.reject {
            Some(Stage::Body) => !record.traits.is_row(),
            Some(Stage::Envelope) => record.original.as_ref().is_some_and(has_many),
            _ => false,
        };
        self.holdings.unread += u64::from(is_whole_payload && !record.state.is_settled());
        self.erasure.names.extend(record.external_id.as_ref().map(Digest::of));
        self.erasure.own.push(record.id);
        self.erased.add(record, true);
        true
    }

    /// Its id is another person's, who must go on being taken. But one that is made from the person's becomes the alias.
    fn take_naming(&mut self, record: &Record, id: &str) -> bool {
        self.holdings.naming += 1;
        if self.holdings.naming_erased && self.person.is_distinctive() && self.person.may_be_in(id) {
            self.erasure.own.push(record.id);
        } else if self.holdings.naming_erased {
            self.erasure.naming.push(record.id);
        }
        self.holdings.naming_erased
    }

    /// Whether this is a reject in which others can stay.
    fn cut_from(&mut self, record: &Record) -> bool {
        let may_hold_others = matches!(record.reject, Some(Stage::Body | Stage::Envelope)) && !record.traits.is_row();
        let original = record.original.as_ref().filter(|_| record.correction.is_none() && !record.state.is_settled());
        let rest = original.filter(|_| may_hold_others).and_then(|original| self.person.cut_from(original));
        let Some(rest) = rest else { return false };
        self.holdings.cut += 1;
        original.iter().for_each(|original| self.details.add(original));
        self.payloads.insert(record.payload);
        self.erasure.names.push(record.digest);
        self.erasure.cut.push((record.id, rest));
        true
    }

    fn note_look_alike(&mut self, seen: Vec<Sighting>) {
        let fields = &mut self.holdings.look_alikes;
        let field =
            seen.into_iter().find_map(|it| if let Sighting::LookAlike(field) = it { Some(field) } else { None });
        if let Some(field) = field.filter(|field| fields.len() < MOST_LOOK_ALIKES || fields.contains_key(field)) {
            *fields.entry(field).or_default() += 1;
        }
    }

    /// Whether reading a body gives a record of the person, where searching it cannot tell. A workbook may hold the id
    /// as a number and a format.
    fn is_packed_in(&self, body: &Bytes, origin: &Origin) -> bool {
        let is_unclear =
            str::from_utf8(body).is_err() || matches!(self.as_reference.sighting(body), Sighting::LookAlike(_));
        self.reader.iter().filter(|_| is_unclear).any(|reader| {
            let mut is_found = false;
            reader.glance(&Source { body: body.clone(), origin: origin.clone(), start: Start::default() }, |arrival| {
                is_found |= arrival.external_id.is_some_and(|id| self.by_id(&id) == Sighting::Yes);
            });
            is_found
        })
    }

    pub(super) fn is_in_body(&self, body: &Bytes, origin: &Origin) -> bool {
        self.as_reference.is_in(body) || self.is_packed_in(body, origin)
    }

    fn see_payload(&mut self, Payload { receipt, origin, digest, body, .. }: &Payload) {
        let id = receipt.payload_id;
        let person = &self.person;
        self.last_payload = Some(id);
        let held_them = [Some(id), origin.replay_of].iter().flatten().any(|id| self.payloads.contains(id))
            || self.digests.contains(digest)
            || body.as_ref().is_some_and(|body| self.is_in_body(body, origin));
        let mut wiped = origin.clone();
        let is_theirs_alone = held_them && receipt.records + receipt.rejects + receipt.duplicates == 1;
        // A fetched file that held nothing new has no body by which to tell.
        let may_have_held_them = held_them || body.is_none() && receipt.duplicates > 0;
        let is_named_after = |name: &String| {
            is_theirs_alone || person.may_be_in(name) || may_have_held_them && self.details.are_in(name)
        };
        if person.may_be_in(&origin.endpoint) || origin.file_name.iter().any(is_named_after) {
            wiped.forget_name();
        }
        wiped.proof.take_if(|proof| person.may_be_in(proof));
        wiped.lineage.iter_mut().filter(|stamp| person.may_be_in(stamp)).for_each(|stamp| ERASED.clone_into(stamp));
        let is_in_name = |name: &String| person.is_distinctive() && person.is_in(name.as_bytes());
        self.holdings.payloads += u64::from(held_them && body.is_some() || origin.file_name.iter().any(is_in_name));
        self.erasure.origins.extend((wiped != *origin).then_some((id, wiped)));
        if held_them {
            self.payloads.insert(id);
            self.digests.extend(Some(*digest).filter(|digest| *digest != Digest::default()));
            self.erasure.bodies.push(id);
        }
    }
}
