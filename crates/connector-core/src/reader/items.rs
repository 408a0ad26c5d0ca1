use bytes::Bytes;
use serde::de::IgnoredAny;

use super::envelope::RecordsPath;
use super::{Reader, Reading, reject};
use crate::Result;
use crate::json::{Node, raw};
use crate::model::{Arrival, Limits, Origin, Parents, Stage};
use crate::splitter::unreadable;

/// One payload may yield a record for every this many bytes of the payload limit.
const BYTES_PER_RECORD: usize = 64;
/// Its records may take this many times the payload limit. Parents and column names are copied to each.
const GROWTH: usize = 8;
const MOST_REJECTS: usize = 100_000;

/// Takes the parts of one body from a [`Splitter`](crate::splitter::Splitter).
pub struct Items<'r> {
    pub(super) reader: &'r Reader,
    pub(super) records_path: Option<&'r RecordsPath>,
    pub(super) fetched: bool,
    /// A file that was fetched. Nobody sees a receipt for it.
    pub(super) is_dropped_file: bool,
    pub(super) from: Stage,
    pub(super) parents: Parents,
    /// The splitter's row. Without one, items are counted.
    row: Option<u32>,
    rows_before: u32,
    counted: u32,
    arrivals: Vec<Arrival>,
    rejects: usize,
    bytes: usize,
    /// The payload limit, or its default if that is more.
    allowance: usize,
}

impl Items<'_> {
    /// Says which line or row, from 1, the parts that follow come from. Without it, they are counted.
    pub fn at_row(&mut self, row: u32) {
        self.row = Some(row.saturating_add(self.rows_before));
    }

    /// Takes JSON text that the pipeline's `records_path` opens. With no such path it is one record.
    pub fn envelope(&mut self, json: impl Into<Bytes>) -> Result<()> {
        let json = json.into();
        // A record is checked as it is parsed, but a path needs valid text to walk on.
        match checked_text(&json, self.records_path.is_some()) {
            Ok(text) => self.open_envelope(&json, text),
            Err(reason) => self.reject_item(json, Stage::Envelope, reason),
        }
    }

    /// Takes the JSON text of one record, to which `records_path` does not apply.
    pub fn record(&mut self, json: impl Into<Bytes>) -> Result<()> {
        let json = json.into();
        let stage = if self.from == Stage::Record { Stage::Record } else { Stage::Item };
        match checked_text(&json, false) {
            Ok(text) => self.open_item(&json, text, stage),
            Err(reason) => self.reject_item(json, stage, reason),
        }
    }

    /// Keeps a part that cannot be read. A replay gives `body` to the splitter, so it must stand alone.
    pub fn reject(&mut self, body: impl Into<Bytes>, reason: impl Into<String>) -> Result<()> {
        self.reject_item(body.into(), Stage::Body, reason.into())
    }
}

impl<'r> Items<'r> {
    pub(super) fn new(reader: &'r Reader, origin: &Origin, from: Stage) -> Self {
        let fetched = origin.run.is_some();
        Self {
            reader,
            records_path: if fetched { reader.fetched_path.as_ref() } else { reader.pushed_path.as_ref() },
            fetched,
            is_dropped_file: fetched && origin.file_name.is_some(),
            from,
            parents: Parents::default(),
            row: None,
            rows_before: origin.rows_before,
            counted: 0,
            arrivals: Vec::new(),
            rejects: 0,
            bytes: 0,
            allowance: reader.limits.payload_bytes.max(Limits::default().payload_bytes),
        }
    }

    /// Whether the body goes on from an earlier one, which has shown what sort of file they are parts of.
    pub(crate) fn is_later_part(&self) -> bool {
        self.rows_before > 0
    }

    /// `item` lies in `owner`. `stage` is the earliest that these same bytes were at, so that a replay can use
    /// a setting that was missing.
    pub(super) fn open_item(&mut self, owner: &Bytes, item: &str, stage: Stage) -> Result<()> {
        self.counted = self.counted.saturating_add(1);
        let original = owner.slice_ref(item.as_bytes());
        let arrival = match &self.reader.each {
            Some(each) if stage != Stage::Record => match each.open(item, self)? {
                Ok(()) => return Ok(()),
                Err(reason) => Err(reason),
            },
            _ => self.parse(item).and_then(|record| self.reader.identity.of_record(record, self.fetched)),
        };
        match arrival {
            Ok(arrival) => self.keep(Arrival { original, ..arrival }),
            Err(reason) => self.keep(reject(original, stage, reason)),
        }
    }

    /// Parses a record within the limits, or says why it is a reject.
    pub(super) fn parse<'a>(&self, record: &'a str) -> Result<Node<'a>, String> {
        let Limits { record_bytes, depth, .. } = self.reader.limits;
        if record.len() > record_bytes {
            let mend = "make it smaller, raise the limit, or set `records_path` if it holds many records";
            return Err(format!("the record is over the limit of {record_bytes} bytes; {mend}"));
        }
        match Node::parse_within(record, depth).map_err(|error| not_json(&error))? {
            object @ Node::Object(_) => Ok(object),
            other => Err(not_an_object(other.describe())),
        }
    }

    pub(super) fn reject_item(&mut self, original: Bytes, stage: Stage, reason: String) -> Result<()> {
        self.counted = self.counted.saturating_add(1);
        self.keep(reject(original, stage, reason))
    }

    pub(super) fn keep(&mut self, mut arrival: Arrival) -> Result<()> {
        arrival.row = self.row.unwrap_or(self.counted.saturating_add(self.rows_before));
        self.bytes += arrival.original.len();
        self.rejects += usize::from(arrival.reject.is_some());
        self.arrivals.push(arrival);
        self.check_limits()
    }

    fn check_limits(&self) -> Result<()> {
        let (most_records, most_bytes) = (self.allowance / BYTES_PER_RECORD, self.allowance.saturating_mul(GROWTH));
        let excess = if self.arrivals.len() > most_records {
            format!("the body holds over {most_records} records; send it in smaller parts")
        } else if self.bytes > most_bytes {
            format!("the body's records come to over {} MiB; send it in smaller parts", most_bytes >> 20)
        } else if self.rejects > MOST_REJECTS {
            let first = self.arrivals.iter().find_map(|arrival| Some(arrival.reject.as_ref()?.1.as_str()));
            format!("over {MOST_REJECTS} items cannot be read, the first because {}", first.unwrap_or_default())
        } else {
            return Ok(());
        };
        Err(unreadable(excess))
    }

    pub(super) fn finish(self) -> Result<Reading> {
        self.check_limits()?;
        match &self.arrivals[..] {
            // Most likely an error that the source sent with status 200, which must not move the cursor.
            [Arrival { reject: Some((Stage::Envelope, reason)), .. }]
                if self.fetched && self.records_path.is_some() =>
            {
                Err(unreadable(reason))
            }
            _ => Ok(Reading { arrivals: self.arrivals, parents: self.parents, unreadable: None }),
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

pub(super) fn not_json(error: &serde_json::Error) -> String {
    let cause = raw::cause(error);
    if cause.contains("surrogate") || cause.contains("hex escape") {
        "the item holds half of a Unicode surrogate pair; send the whole character, or leave it out".to_owned()
    } else if error.is_data() {
        format!("the item cannot be read: {cause}; flatten it, or raise the limit")
    } else {
        format!("the item is not JSON: {cause}; correct it and send it again")
    }
}

pub(super) fn not_an_object(what: &str) -> String {
    format!("the item is {what}, and a record must be an object; check `records_path`, or correct the source")
}
