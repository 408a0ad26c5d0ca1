//! Cutting a file of any size into payloads.

use std::io::{self, Read};

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::json::{looks_like_document, looks_like_lines};
#[cfg(feature = "tables")]
use super::table::Table;
#[cfg(feature = "tables")]
use super::table::delimited::Head;
use crate::encoding::{lines, not_valid};
use crate::model::{Limits, Origin, PipelineSpec};
use crate::plugin::BuildContext;
use crate::reader::format::kind_of;
use crate::reader::{Census, Reader, Twins};
use crate::{Error, Result};

/// Enough to hold a table's header, however small the parts are.
const FIRST_LOOK: usize = 64 << 10;

/// One payload of a file. `Debug` leaves out the body.
#[derive(Clone)]
#[non_exhaustive]
pub struct Part {
    /// Whole rows, under a copy of the header if the file is a table.
    pub body: Bytes,
    /// The rows of the earlier parts. It belongs in the payload's [`Origin::rows_before`].
    pub rows_before: u32,
}

debug_only!(Part { rows_before });

/// Cuts CSV, TSV or JSON Lines of any size into consecutive payloads of about `part_bytes`, with flat memory.
///
/// Push each under the same `file_name`. A file that fits in one part is left as it is; a larger one is given in
/// UTF-8. What cannot be cut, such as a workbook or one JSON document, comes whole if it is within the payload limit.
pub fn parts<R: Read>(input: R, spec: &PipelineSpec, file_name: Option<&str>, part_bytes: usize) -> Result<Parts<R>> {
    let origin = Origin { file_name: file_name.map(str::to_owned), ..Origin::default() };
    let mut parts = Parts {
        source: Source { input, decoder: None, pending: Vec::new(), ended: false },
        cut: Cut::Nowhere,
        part_bytes: part_bytes.max(1),
        limits: Limits::default(),
        rows_before: 0,
        is_done: false,
    };
    parts.source.read(part_bytes.max(FIRST_LOOK))?;
    if parts.source.pending.len() >= part_bytes {
        parts.cut = parts.source.choose_cut(spec, &origin)?;
    }
    Ok(parts)
}

/// Reads a table through, to find the rows that share an id. Give the result to the upload of each of its
/// [`parts`](crate::builtin::splitter::parts). It holds 16 bytes for each row.
///
/// It is `None`, with at most the file's start read, if the parts need nothing: the file is small or no table, or
/// the pipeline has a `version_path` or no `id_path`.
pub fn twins(input: impl Read, spec: &PipelineSpec, file_name: Option<&str>) -> Option<Twins> {
    let context = BuildContext::new(spec.clone());
    let reader = Reader::new(spec, &Default::default(), None, &crate::builtin::plugins(), &context).ok()?;
    let parts = reader.may_find_twins().then(|| parts(input, spec, file_name, 1 << 20))?.ok()?;
    let mut census = Census::default();
    // What cannot be read is met again, and reported, when the parts are pushed.
    for part in parts.has_header().then_some(parts)?.map_while(Result::ok) {
        let file_name = file_name.map(str::to_owned);
        census.add(&reader, &part.body, &Origin { file_name, rows_before: part.rows_before, ..Origin::default() });
    }
    Some(census.twins())
}

/// The iterator that [`parts`] returns. It ends after an error.
pub struct Parts<R> {
    source: Source<R>,
    cut: Cut,
    part_bytes: usize,
    limits: Limits,
    rows_before: u32,
    is_done: bool,
}

enum Cut {
    Nowhere,
    Lines,
    #[cfg(feature = "tables")]
    Rows(Box<(Table, Head)>),
}

impl Cut {
    /// What stands before the rows of the next part.
    fn head(&self) -> &[u8] {
        match self {
            #[cfg(feature = "tables")]
            Self::Rows(table) => &table.1.bytes,
            _ => &[],
        }
    }

    /// The length and the number of the whole rows that the text starts with. They must go into the next part.
    #[cfg_attr(not(feature = "tables"), expect(unused_variables))]
    fn whole_rows(&mut self, text: &[u8], ends_open_quote: bool) -> (usize, u32) {
        match self {
            Self::Nowhere => (0, 0),
            Self::Lines => {
                let ends = lines(text).scan(0, |end, line| {
                    *end += line.len();
                    Some(*end)
                });
                ends.zip(1..).take_while(|(end, _)| *end < text.len()).last().unwrap_or_default()
            }
            #[cfg(feature = "tables")]
            Self::Rows(table) => table.1.whole_rows(&table.0, text, ends_open_quote),
        }
    }
}

impl<R: Read> Parts<R> {
    setters! {
        parts;
        /// Gives the connector's limits, where they are not the default ones.
        within(limits: Limits) => parts.limits = limits;
    }

    /// Whether the file is a table that is being cut.
    fn has_header(&self) -> bool {
        !self.cut.head().is_empty()
    }

    fn next_part(&mut self) -> Result<Option<Part>> {
        let head = self.cut.head().to_vec();
        let most = self.limits.payload_bytes.saturating_sub(head.len());
        let mut window = self.part_bytes.min(most).max(1);
        loop {
            // One byte more tells whether the window is the end of the file.
            self.source.fill(window.saturating_add(1))?;
            let pending = &self.source.pending;
            let ends_open_quote = window >= most.min(self.limits.record_bytes);
            let (length, rows) = match pending.get(..window) {
                Some(text) if pending.len() > window => self.cut.whole_rows(text, ends_open_quote),
                _ => (pending.len(), 0),
            };
            self.is_done = length == pending.len();
            if length == 0 && !self.is_done {
                if window >= most {
                    return Err(self.too_large());
                }
                window = window.saturating_mul(2).min(most);
                continue;
            }
            let is_blank = !matches!(self.cut, Cut::Nowhere) && pending[..length].trim_ascii().is_empty();
            let part = Part { body: [&head, &pending[..length]].concat().into(), rows_before: self.rows_before };
            self.source.pending.drain(..length);
            self.rows_before = self.rows_before.saturating_add(rows);
            if !is_blank || self.is_done {
                return Ok((!is_blank).then_some(part));
            }
        }
    }

    fn too_large(&self) -> Error {
        let too_large = format!("over the limit of {} bytes", self.limits.payload_bytes);
        let message = match self.cut {
            Cut::Nowhere => format!("the file is {too_large}; save it as CSV or JSON Lines, which may be any size"),
            _ => format!("after {} rows, one row is {too_large}; take it out of the file", self.rows_before),
        };
        Error::too_large(message)
    }
}

impl<R: Read> Iterator for Parts<R> {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Result<Part>> {
        if self.is_done {
            return None;
        }
        self.next_part().inspect_err(|_| self.is_done = true).transpose()
    }
}

struct Source<R> {
    input: R,
    /// For an encoding other than UTF-8.
    decoder: Option<Decoder>,
    /// Read, but not yet in a part.
    pending: Vec<u8>,
    ended: bool,
}

impl<R: Read> Source<R> {
    /// Looks at the start of the file. If it can be cut, the start is decoded and its header is taken off.
    fn choose_cut(&mut self, spec: &PipelineSpec, origin: &Origin) -> Result<Cut> {
        let format = &spec.format.clone().unwrap_or_default();
        let kind = kind_of(format, origin, &self.pending);
        #[cfg(feature = "tables")]
        if crate::reader::format::TABLES.contains(&kind) && !crate::encoding::is_zip(&self.pending) {
            let settings = crate::plugin::read_settings(&format.settings.0.clone().into(), &[])?;
            let table = Table::new(kind, settings, spec, Limits::default())?;
            let (text, decoder) = self.decoded(table.encoding)?;
            let marked = decoder.is_some() || self.pending.starts_with(crate::encoding::BOM);
            let head = Head::find(&table, &text, marked, false)?;
            if head.end == text.len() {
                return Ok(Cut::Nowhere);
            }
            (self.pending, self.decoder) = (text[head.end..].to_vec(), decoder);
            return Ok(Cut::Rows(Box::new((table, head))));
        }
        if matches!(kind, "json" | "jsonl") {
            let (text, decoder) = self.decoded(UTF_8)?;
            if looks_like_lines(&text) || kind == "jsonl" && !looks_like_document(&text) {
                (self.pending, self.decoder) = (text, decoder);
                return Ok(Cut::Lines);
            }
        }
        Ok(Cut::Nowhere)
    }

    /// What has been read, in UTF-8 and without its mark, and the decoder for the rest.
    fn decoded(&self, encoding: &'static Encoding) -> Result<(Vec<u8>, Option<Decoder>)> {
        let (encoding, mark) = Encoding::for_bom(&self.pending).unwrap_or((encoding, 0));
        let mut decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        Ok((decode(decoder.as_mut(), self.pending[mark..].to_vec(), self.ended)?, decoder))
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        while self.pending.len() < length && !self.ended {
            self.read(length - self.pending.len())?;
        }
        Ok(())
    }

    fn read(&mut self, length: usize) -> Result<()> {
        let mut bytes = Vec::new();
        let cannot =
            |error: io::Error| Error::invalid(format_args!("the file cannot be read: {error}")).with_source(error);
        self.ended = self.input.by_ref().take(length as u64).read_to_end(&mut bytes).map_err(cannot)? < length;
        self.pending.extend(decode(self.decoder.as_mut(), bytes, self.ended)?);
        Ok(())
    }
}

fn decode(decoder: Option<&mut Decoder>, bytes: Vec<u8>, is_last: bool) -> Result<Vec<u8>> {
    let Some(decoder) = decoder else { return Ok(bytes) };
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    match decoder.decode_to_string_without_replacement(&bytes, &mut text, is_last) {
        (DecoderResult::InputEmpty, _) => Ok(text.into()),
        _ => Err(not_valid(decoder.encoding())),
    }
}
