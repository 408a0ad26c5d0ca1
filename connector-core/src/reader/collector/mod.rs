//! Turns the parts of one body into arrivals: it opens envelopes, forms and lists of members, and finds twins.

pub(super) mod each;
pub(super) mod envelope;
pub(super) mod form;
pub(super) mod twins;

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::Encoding;
use serde::de::IgnoredAny;

use envelope::RecordsPath;
use form::OuterForm;
use twins::Occurrence;

use super::{Reader, Source, Start, Twins, reject};
use crate::encoding::{charset, to_utf8};
use crate::json::{Case, Node, is_plain_name, raw};
use crate::model::{Arrival, Cause, Columns, Limits, Origin, Roster, Stage, Traits, Withdrawal};
use crate::splitter::{Items, Sink};
use crate::{Error, Result};

/// One payload may yield a record for every this many bytes of the payload limit.
const BYTES_PER_RECORD: usize = 64;
/// Its records may take this many times the payload limit. Parents and column names are copied to each.
const GROWTH: usize = 8;
const MOST_REJECTS: usize = 100_000;

/// One thing that a body holds.
#[expect(clippy::large_enum_variant, reason = "nearly all are arrivals, and none is kept in this form")]
pub(crate) enum Item {
    Arrival(Arrival),
    /// The short digest of a parent with no members.
    Childless(i64),
    Roster(Roster),
}

/// What one pass saw beside the items.
pub(super) struct Pass {
    pub(super) matched: bool,
    pub(super) census: Vec<Occurrence>,
}

pub(super) type Take<'t> = &'t mut dyn FnMut(Item) -> Result<()>;

pub(crate) struct Collector<'r> {
    reader: &'r Reader,
    records_path: Option<&'r RecordsPath>,
    fetched: bool,
    /// A file that was fetched. Nobody sees a receipt for it.
    is_dropped_file: bool,
    from: Stage,
    /// The id of the followed record that is being read.
    followed: Option<String>,
    /// Set if the body holds what its source has taken back.
    withdrawal: Option<Withdrawal>,
    /// Some item has what `each.path` names.
    matched: bool,
    /// Those of the item in hand.
    traits: Traits,
    /// For a rejected row, those of the table that it came from.
    #[cfg(feature = "tables")]
    columns: Option<Columns>,
    is_corrected: bool,
    charset: Option<&'static Encoding>,
    /// `None` while their census is being taken.
    twins: Option<&'r Twins>,
    census: Vec<Occurrence>,
    /// The files that have been read, of which a form may hold several.
    files: u32,
    /// The form in which the file in hand came.
    form: Option<OuterForm>,
    /// The splitter's row. Without one, items are counted.
    row: Option<u32>,
    rows_before: u32,
    counted: u32,
    take: Take<'r>,
    /// What ended the reading. It is kept here, since a host's splitter may not pass it on.
    halt: Option<Error>,
    #[cfg_attr(not(feature = "tables"), expect(dead_code, reason = "only a workbook is unpacked"))]
    room: usize,
    arrivals: usize,
    childless: usize,
    rejects: usize,
    first_reject: Option<(Stage, String)>,
    bytes: usize,
    /// The payload limit, or its default if that is more.
    allowance: usize,
}

impl Sink for Collector<'_> {
    fn at_row(&mut self, row: u32) {
        self.row = Some(row.saturating_add(self.rows_before));
    }

    fn envelope(&mut self, json: Bytes) -> Result<()> {
        // A record is checked as it is parsed, but a path needs valid text to walk on.
        match checked_text(&json, self.records_path.is_some()) {
            Ok(text) => self.open_envelope(&json, text),
            Err(reason) => self.reject_item(json, Stage::Envelope, reason),
        }
    }

    fn record(&mut self, json: Bytes) -> Result<()> {
        let stage = if self.from == Stage::Record { Stage::Record } else { Stage::Item };
        match checked_text(&json, false) {
            Ok(text) => self.open_item(&json, text, stage),
            Err(reason) => self.reject_item(json, stage, reason),
        }
    }

    fn reject(&mut self, body: Bytes, reason: String) -> Result<()> {
        self.reject_item(body, Stage::Body, reason)
    }

    fn checked_envelope(&mut self, owner: &Bytes, json: &str, is_whole: bool) -> Result<()> {
        if is_whole { self.open_object(owner, json) } else { self.open_envelope(owner, json) }
    }

    fn text(&self, body: &Bytes, usual: &'static Encoding) -> Result<Bytes> {
        let declared = self.charset.filter(|declared| *declared != usual).and_then(|it| to_utf8(body, it).ok());
        declared.filter(|text| str::from_utf8(text).is_ok()).map_or_else(|| to_utf8(body, usual), Ok)
    }

    fn is_later_part(&self) -> bool {
        self.rows_before > 0
    }

    #[cfg(feature = "tables")]
    fn room(&self) -> usize {
        self.room
    }

    #[cfg(feature = "tables")]
    fn is_rejected_row(&self) -> bool {
        self.columns.is_some()
    }

    #[cfg(feature = "tables")]
    fn describe(&mut self, traits: Traits) {
        // As text, a workbook's row no longer shows its number cells.
        if self.columns != Some(Columns::Workbook) {
            self.traits = traits;
        }
    }
}

impl<'r> Collector<'r> {
    pub(super) fn new(
        reader: &'r Reader,
        source: &Source,
        twins: Option<&'r Twins>,
        room: usize,
        take: Take<'r>,
    ) -> Self {
        let origin = &source.origin;
        let Start { stage, mut traits, is_corrected, followed, .. } = source.start.clone();
        let fetched = origin.run.is_some();
        traits.columns = traits.columns.or(reader.fetched_columns.filter(|_| fetched));
        Self {
            reader,
            records_path: if fetched { reader.fetched_path.as_ref() } else { reader.pushed_path.as_ref() },
            fetched,
            is_dropped_file: fetched && origin.file_name.is_some(),
            from: stage,
            followed,
            withdrawal: traits.withdrawal.take().map(|withdrawal| *withdrawal),
            matched: false,
            #[cfg(feature = "tables")]
            columns: traits.columns.filter(|_| traits.is_row()),
            traits,
            is_corrected,
            charset: None,
            twins,
            census: Vec::new(),
            files: 0,
            form: None,
            row: None,
            rows_before: origin.rows_before,
            counted: 0,
            take,
            halt: None,
            room,
            arrivals: 0,
            childless: 0,
            rejects: 0,
            first_reject: None,
            bytes: 0,
            allowance: reader.limits.payload_bytes.max(Limits::default().payload_bytes),
        }
    }

    /// Reads one file, or one item, from where it had come to.
    pub(super) fn read(&mut self, origin: &Origin, body: &Bytes) -> Result<()> {
        self.row = None;
        self.charset = charset(origin.content_type.as_deref()).filter(|_| !self.is_corrected);
        match self.from {
            Stage::Body => self.reader.format.splitter(origin, body)?.split(body, &mut Items(self))?,
            Stage::Envelope => self.envelope(body.clone())?,
            Stage::Item | Stage::Record => self.record(body.clone())?,
        }
        self.files += 1;
        Ok(())
    }

    pub(super) fn read_id(&mut self, body: &Bytes) -> Result<()> {
        let external_id = Some(String::from_utf8_lossy(body).into_owned());
        self.keep(Arrival { external_id, ..Arrival::default() })
    }

    /// Whether the item in hand is all of its parent, and no rejected member that is read again.
    fn has_whole_item(&self) -> bool {
        self.from != Stage::Item || self.followed.is_some()
    }

    /// Those of the record in hand. A member of a query's list is no row of that query.
    fn record_traits(&self) -> Cow<'_, Traits> {
        let is_free = self.reader.each.is_some() && self.traits.columns != Some(Columns::Form);
        if is_free { Cow::Owned(Traits::default()) } else { Cow::Borrowed(&self.traits) }
    }

    /// `item` lies in `owner`. `stage` is the earliest that these same bytes were at, so that a replay can use
    /// a setting that was missing.
    fn open_item(&mut self, owner: &Bytes, item: &str, stage: Stage) -> Result<()> {
        self.counted = self.counted.saturating_add(1);
        let original = owner.slice_ref(item.as_bytes());
        let arrival = match &self.reader.each {
            Some(each) if stage != Stage::Record => match each.open(item, self)? {
                Ok(()) => return Ok(()),
                Err(reason) => Err(reason),
            },
            _ => self.read_record(item, &original).map(|record| self.unless_twin_row(record)),
        };
        let arrival = arrival.unwrap_or_else(|reason| self.rejected(original, stage, reason));
        let parent = self.followed.clone();
        let parent = parent.or_else(|| self.reader.identity.id_of_item(|| self.parse(item).ok(), &self.traits));
        match parent.filter(|_| arrival.reject.is_none() || self.withdrawal.is_some()) {
            Some(parent) => self.keep_only_member(arrival, parent),
            None => self.keep(arrival),
        }
    }

    /// With no `each`, a record is the only member of the followed record or the submission that it was read from.
    fn keep_only_member(&mut self, mut member: Arrival, parent_id: String) -> Result<()> {
        let parent = Roster::key_of(&parent_id);
        member.external_id = member.external_id.or(self.followed.clone());
        member.traits.parent = Some(parent);
        let mut roster = Roster {
            members: Vec::from_iter(member.external_id.clone().filter(|_| member.reject.is_none())),
            version: member.version.clone(),
            ..Roster::new(parent, self.withdrawal.clone().unwrap_or(Cause::Renamed.into()))
        };
        match self.withdrawal {
            // It may have been stored under that id, before `id_path` was set.
            Some(_) => roster.members.push(parent_id),
            None => self.keep(member)?,
        }
        self.keep_roster(roster)
    }

    fn read_record(&self, item: &str, original: &Bytes) -> Result<Arrival, String> {
        let annotated = self.annotated(item);
        let record = self.parse(annotated.as_deref().unwrap_or(item))?;
        require_one_value(&record)?;
        let arrival = self.reader.identity.of_record(record, &self.record_traits(), self.fetched)?;
        Ok(Arrival { original: annotated.map_or_else(|| original.clone(), Bytes::from), ..arrival })
    }

    /// The record with the fields of the form that it came in, if it did.
    fn annotated(&self, record: &str) -> Option<String> {
        self.form.as_ref()?.annotate(record, Case::of(&self.traits))
    }

    fn rejected(&self, original: Bytes, stage: Stage, reason: String) -> Arrival {
        let arrival = match &self.form {
            Some(form) => reject(form.around(&original, stage), Stage::Body, reason),
            None => reject(original, stage, reason),
        };
        Arrival { traits: self.traits.clone(), ..arrival }
    }

    /// Parses a record within the limits, or says why it is a reject.
    fn parse<'a>(&self, record: &'a str) -> Result<Node<'a>, String> {
        let Limits { record_bytes, depth, .. } = self.reader.limits;
        if record.len() > record_bytes {
            let hint = "make it smaller, raise the limit, or set `records_path` if it holds many records";
            return Err(format!("the record is over the limit of {record_bytes} bytes; {hint}"));
        }
        match Node::parse_within(record, depth).map_err(|error| not_json(&error))? {
            object @ Node::Object(_) => Ok(object),
            other => Err(not_an_object(other.describe())),
        }
    }

    fn reject_item(&mut self, original: Bytes, stage: Stage, reason: String) -> Result<()> {
        self.counted = self.counted.saturating_add(1);
        self.keep(self.rejected(original, stage, reason))
    }

    fn present_row(&self) -> u32 {
        self.row.unwrap_or(self.counted.saturating_add(self.rows_before))
    }

    /// The arrival as a withdrawal, if its source has taken it back or a filter says so.
    fn judged(&self, mut arrival: Arrival) -> Arrival {
        arrival.traits.followed = self.traits.followed;
        match (&self.withdrawal, &arrival.reject) {
            (None, Some(_)) => {}
            // Delivery judges it again, and says what keeps it from being judged.
            (None, None) => {
                let withdrawal = self.reader.filters.judge(&arrival.original, &arrival.traits);
                arrival.traits.withdrawal = withdrawal.unwrap_or_default().map(Box::new);
            }
            (Some(withdrawal), None) if arrival.external_id.is_some() => {
                let bare = Arrival::withdrawal(arrival.external_id.unwrap_or_default(), withdrawal.clone());
                return Arrival { version: arrival.version, ..bare };
            }
            (Some(withdrawal), _) => {
                if arrival.reject.is_none() {
                    let reason = "its source has taken it back, and it has no id to withdraw; set `id_path`";
                    arrival = self.rejected(arrival.original, Stage::Record, reason.to_owned());
                }
                arrival.traits.withdrawal = Some(withdrawal.clone().into());
            }
        }
        arrival
    }

    fn keep(&mut self, arrival: Arrival) -> Result<()> {
        let mut arrival = self.judged(arrival);
        arrival.row = self.present_row();
        self.arrivals += 1;
        self.bytes += arrival.original.len();
        if let Some(reject) = &arrival.reject {
            self.rejects += 1;
            self.first_reject.get_or_insert_with(|| reject.clone());
        }
        self.hand_on(Item::Arrival(arrival))
    }

    fn keep_childless(&mut self, item: &str) -> Result<()> {
        self.childless += 1;
        self.hand_on(Item::Childless(self.reader.identity.item_digest(item).short()))
    }

    fn keep_roster(&mut self, roster: Roster) -> Result<()> {
        self.hand_on(Item::Roster(Roster { row: self.present_row(), ..roster }))
    }

    fn hand_on(&mut self, item: Item) -> Result<()> {
        if self.halt.is_none() {
            self.halt = self.check_limits().and_then(|()| (self.take)(item)).err();
        }
        self.halt.clone().map_or(Ok(()), Err)
    }

    fn check_limits(&self) -> Result<()> {
        let most_records = self.allowance / BYTES_PER_RECORD;
        let most_bytes = self.allowance.saturating_mul(GROWTH);
        Err(Error::too_large(if self.arrivals > most_records {
            format!("the body holds over {most_records} records; send it in smaller parts")
        } else if self.bytes > most_bytes {
            format!("the body's records come to over {} MiB; send it in smaller parts", most_bytes >> 20)
        } else if let Some((_, first)) = self.first_reject.as_ref().filter(|_| self.rejects > MOST_REJECTS) {
            format!("over {MOST_REJECTS} items cannot be read, the first because {first}")
        } else {
            return Ok(());
        }))
    }

    /// `outcome` is the splitter's.
    pub(super) fn finish(self, outcome: Result<()>) -> Result<Pass> {
        self.halt.map_or(outcome, Err)?;
        let is_page = self.fetched && self.records_path.is_some();
        match self.first_reject {
            // Most likely an error that the source sent with status 200, which must not move the cursor.
            Some((Stage::Envelope, reason)) if is_page && self.arrivals == 1 => Err(Error::invalid(reason)),
            _ => Ok(Pass { matched: self.matched, census: self.census }),
        }
    }
}

fn checked_text(json: &[u8], check_syntax: bool) -> Result<&str, String> {
    let text = str::from_utf8(json).map_err(|_| "the item is not UTF-8; save the file as UTF-8")?;
    if check_syntax {
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| not_json(&error))?;
    }
    Ok(text.trim_ascii())
}

/// Parsers differ on which of two values they take, so neither can be called the record's.
pub(crate) fn require_one_value(record: &Node<'_>) -> Result<(), String> {
    let Some(key) = record.contested_key() else { return Ok(()) };
    // Some keys are people's ids or names.
    let may_be_personal = !is_plain_name(key) || key.len() > 64 || key.contains(char::is_numeric);
    let key = if may_be_personal { "a key".into() } else { format!("the key `{key}`") };
    Err(format!("the item repeats {key} with different values; keep one"))
}

fn not_json(error: &serde_json::Error) -> String {
    let cause = raw::cause(error);
    if cause.contains("surrogate") || cause.contains("hex escape") {
        "the item holds half of a Unicode surrogate pair; send the whole character, or leave it out".to_owned()
    } else if error.is_data() {
        format!("the item cannot be read: {cause}; flatten it, or raise the limit")
    } else {
        format!("the item is not JSON: {cause}; correct it and send it again")
    }
}

fn not_an_object(what: &str) -> String {
    format!("the item is {what}, and a record must be an object; check `records_path`, or correct the source")
}
