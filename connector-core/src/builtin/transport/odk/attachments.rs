//! Puts a submission's files into it.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use url::Url;

use super::rows::Row;
use super::{get, join};
use crate::builtin::transport::web::{self, Web};
use crate::model::FailureKind;
use crate::net::{Options, Verbatim};
use crate::plugin::BuildContext;
use crate::{Error, Failure, Result};

const DEFAULT_BYTES: usize = 2_000_000;
/// What a submission's answers may take of a record's limit, beside its files.
const ROOM_FOR_ANSWERS: usize = 256 << 10;

pub(super) struct Attachments {
    /// Gives up on a file as soon as it is over the cap.
    downloads: Web,
    submissions: Url,
    cap: usize,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    exists: bool,
}

#[derive(Serialize)]
struct Embedded {
    name: String,
    content_type: Option<String>,
    size: usize,
    base64: String,
}

/// Why a submission cannot go with all the files that Central holds for it.
pub(super) enum FileFault {
    TooLarge(String),
    NotFound(String),
}

/// A failure ends the run, while a fault costs only its submission.
type Fetched<T> = Result<Result<T, FileFault>, Failure>;

impl Attachments {
    pub(super) fn new(submissions: Url, cap: Option<usize>, options: &Options, context: &BuildContext) -> Result<Self> {
        let most = context.limits().record_bytes.saturating_sub(ROOM_FOR_ANSWERS) / 4 * 3;
        let cap = cap.unwrap_or(DEFAULT_BYTES.min(most));
        if cap > most {
            let hint = format!("a record has room for {most} bytes of files; give that or less, or raise the limit");
            return Err(Error::setting("attachment_bytes", hint));
        }
        let mut capped = context.clone();
        capped.limits.payload_bytes = cap;
        Ok(Self { downloads: Web::new(&capped, options, Vec::new())?, submissions, cap })
    }

    /// How many submissions, with all the files that they may have, fit in this many bytes twice over.
    pub(super) fn rows_within(&self, bytes: usize) -> usize {
        (bytes / 2 / (self.cap / 3 * 4 + ROOM_FOR_ANSWERS)).max(1)
    }

    /// The submission's text, with `__attachments` added if it has any, and how many.
    pub(super) async fn embed<'a>(&self, web: &Web, row: &Row<'a>) -> Fetched<(Cow<'a, str>, u64)> {
        if row.files_present == 0 {
            return Ok(Ok((row.text.into(), 0)));
        }
        let list = join(&self.submissions, [&row.id, "attachments"]);
        let reply = web.send(get(&list)?).await?.page()?;
        let listed: Vec<Listed> = serde_json::from_slice(reply.json()).map_err(|error| web::not_json(&error))?;
        let mut files = Vec::new();
        let mut room = self.cap;
        for Listed { name, .. } in listed.into_iter().filter(|file| file.exists) {
            match self.download(&list, name, &mut room).await? {
                Ok(file) => files.push(file),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let json = serde_json::to_string(&files).map_err(Failure::configuration)?;
        let text = format!("{},\"__attachments\":{json}}}", row.text.strip_suffix('}').unwrap_or(row.text));
        Ok(Ok((text.into(), files.len() as u64)))
    }

    pub(super) fn explain(&self, fault: &FileFault) -> String {
        match fault {
            FileFault::TooLarge(name) => format!(
                "with `{name}`, the submission's files are over `attachment_bytes`, which is {}; \
                 raise that, and the submission is read again. Replayed by itself, it goes without its files",
                self.cap
            ),
            FileFault::NotFound(name) => {
                let hint = "the submission is read again when it does";
                format!("Central lists the file `{name}`, but does not give it; {hint}")
            }
        }
    }

    async fn download(&self, list: &Url, name: String, room: &mut usize) -> Fetched<Embedded> {
        let mut request = get(&join(list, [&name]))?;
        request.extensions_mut().insert(Verbatim);
        let reply = match self.downloads.send(request).await {
            // The one fault of this kind that a call can have is a reply over its limit.
            Err(failure) if failure.kind == FailureKind::Configuration => return Ok(Err(FileFault::TooLarge(name))),
            Ok(reply) if reply.status() == StatusCode::NOT_FOUND => return Ok(Err(FileFault::NotFound(name))),
            outcome => outcome?.success()?,
        };
        let bytes = reply.response.body();
        let Some(left) = room.checked_sub(bytes.len()) else { return Ok(Err(FileFault::TooLarge(name))) };
        *room = left;
        let content_type = reply.content_type().map(str::to_owned);
        Ok(Ok(Embedded { name, content_type, size: bytes.len(), base64: STANDARD.encode(bytes) }))
    }
}
