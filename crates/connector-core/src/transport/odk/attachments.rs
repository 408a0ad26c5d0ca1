//! Puts a submission's files into it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{get, join};
use crate::model::FailureKind;
use crate::net::{self, Verbatim};
use crate::plugin::BuildContext;
use crate::transport::web::{self, Web};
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
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    Given { content_type: Option<String>, size: usize, base64: String },
    Omitted { omitted: &'static str },
}

impl Attachments {
    pub(super) fn new(
        submissions: Url,
        cap: Option<usize>,
        options: &net::Options,
        context: &BuildContext,
    ) -> Result<Self> {
        let most = context.limits().record_bytes.saturating_sub(ROOM_FOR_ANSWERS) / 4 * 3;
        let cap = cap.unwrap_or(DEFAULT_BYTES.min(most));
        if cap > most {
            let mend = format!("a record has room for {most} bytes of files; give that or less, or raise the limit");
            return Err(Error::setting("attachment_bytes", mend));
        }
        let mut capped = context.clone();
        capped.limits.payload_bytes = cap;
        Ok(Self { downloads: Web::new(&capped, options, Vec::new())?, submissions, cap })
    }

    /// How many submissions, with all the files that they may have, fit in this many bytes twice over.
    pub(super) fn rows_within(&self, bytes: usize) -> usize {
        (bytes / 2 / (self.cap / 3 * 4 + ROOM_FOR_ANSWERS)).max(1)
    }

    /// The submission's text, with `__attachments` added.
    pub(super) async fn embed(&self, web: &Web, id: &str, row: &str) -> Result<String, Failure> {
        let list = join(&self.submissions, [id, "attachments"]);
        let reply = web.send(get(&list)?).await?.page()?;
        let listed: Vec<Listed> = serde_json::from_slice(reply.json()).map_err(|error| web::not_json(&error))?;
        let (mut files, mut room) = (Vec::new(), self.cap);
        for Listed { name, .. } in listed.into_iter().filter(|file| file.exists) {
            let content = self.download(&join(&list, [name.as_str()]), &mut room).await?;
            files.push(Embedded { name, content });
        }
        let files = serde_json::to_string(&files).map_err(Failure::configuration)?;
        Ok(format!("{},\"__attachments\":{files}}}", row.strip_suffix('}').unwrap_or(row)))
    }

    async fn download(&self, url: &Url, room: &mut usize) -> Result<Content, Failure> {
        const TOO_LARGE: Content = Content::Omitted { omitted: "over attachment_bytes" };
        let mut request = get(url)?;
        request.extensions_mut().insert(Verbatim);
        let reply = match self.downloads.send(request).await {
            // The one fault of this kind that a call can have is a reply over its limit.
            Err(failure) if failure.kind == FailureKind::Configuration => return Ok(TOO_LARGE),
            Ok(reply) if reply.status() == StatusCode::NOT_FOUND => {
                return Ok(Content::Omitted { omitted: "not found" });
            }
            outcome => outcome?.success()?,
        };
        let bytes = reply.response.body();
        let Some(left) = room.checked_sub(bytes.len()) else { return Ok(TOO_LARGE) };
        *room = left;
        let content_type = reply.content_type().map(str::to_owned);
        Ok(Content::Given { content_type, size: bytes.len(), base64: STANDARD.encode(bytes) })
    }
}
