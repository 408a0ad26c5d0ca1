//! What a handler takes and gives. The OpenAPI document is made from these same types.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use connector_core::engine::{Identity, Logged};
use connector_core::schemars::{self, JsonSchema, SchemaGenerator};
use connector_core::{Connector, Error, Json, Problem, Result};
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::admin::fields::Fields;
use crate::admin::reply::Download;
use crate::admin::request::{Params, invalid, parse, read_query};

/// One request, from a caller whose role allows it.
pub(super) struct Call<Q = NoQuery, B = ()> {
    pub(super) identity: Identity,
    pub(super) connector: Connector,
    pub(super) path: Params,
    pub(super) query: Q,
    pub(super) paging: Paging,
    pub(super) body: B,
}

impl<Q, B> Call<Q, B> {
    pub(super) fn slug(&self) -> &str {
        self.path.get("slug")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoQuery {}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Paging {
    /// The `next` of the page before.
    pub(super) after: Option<String>,
    /// The most items in the page.
    #[schemars(range(min = 1, max = 1000))]
    pub(super) limit: usize,
}

impl Default for Paging {
    fn default() -> Self {
        Self { after: None, limit: 100 }
    }
}

impl Paging {
    pub(super) const NAMES: [&str; 2] = ["after", "limit"];

    pub(super) fn read(fields: &Fields) -> Result<Self> {
        let paging: Self = read_query(&fields.only(&Self::NAMES))?;
        if (1..=1000).contains(&paging.limit) { Ok(paging) } else { Err(invalid("`limit`: use 1 to 1000")) }
    }

    pub(super) fn key<K: std::str::FromStr<Err: std::fmt::Display>>(&self) -> Result<Option<K>> {
        self.after.as_deref().map(|key| parse("after", key)).transpose()
    }

    pub(super) fn page<T, K: ToString>(&self, items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let next = items.last().filter(|_| items.len() >= self.limit).map(|last| key(last).to_string());
        Page { items, next }
    }

    pub(super) fn log<T>(&self, entries: Vec<Logged<T>>) -> Page<Logged<T>> {
        self.page(entries, |entry| entry.seq)
    }
}

pub(super) trait Body: Sized + Send + 'static {
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value>;
    fn read(content_type: Option<String>, bytes: Bytes) -> Result<Self>;
}

impl Body for () {
    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }

    fn read(_: Option<String>, _: Bytes) -> Result<Self> {
        Ok(())
    }
}

/// A JSON body, or a JSON answer.
pub(super) struct Data<T>(pub(super) T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Body for Data<T> {
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<T>(schemas))
    }

    fn read(_: Option<String>, bytes: Bytes) -> Result<Self> {
        let written: Json = read_json(if bytes.is_empty() { b"{}" } else { &bytes })?;
        // It may hold a template, whose constants keep their digits.
        let settings = written.to_setting("").map_err(|error| invalid(format!("the body cannot be read: {error}")))?;
        read_json(settings.to_string().as_bytes()).map(Self)
    }
}

fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    axum::Json::from_bytes(bytes).map(|json| json.0).map_err(|refusal| invalid(refusal.body_text()))
}

/// A body that is taken as it is.
pub(super) struct Raw {
    pub(super) content_type: Option<String>,
    pub(super) bytes: Bytes,
}

impl Body for Raw {
    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        Some(json!({ "*/*": {} }))
    }

    fn read(content_type: Option<String>, bytes: Bytes) -> Result<Self> {
        Ok(Self { content_type, bytes })
    }
}

fn json_content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({ "application/json": { "schema": schemas.subschema_for::<T>() } })
}

pub(super) trait ApiResponse: Send + 'static {
    const STATUS: StatusCode = StatusCode::OK;
    const PAGED: bool = false;

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }

    fn body(self) -> Response;
}

impl ApiResponse for () {
    const STATUS: StatusCode = StatusCode::NO_CONTENT;

    fn body(self) -> Response {
        self.into_response()
    }
}

/// A worker will do it.
pub(super) struct Queued;

impl ApiResponse for Queued {
    const STATUS: StatusCode = StatusCode::ACCEPTED;

    fn body(self) -> Response {
        ().into_response()
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> ApiResponse for Data<T> {
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<T>(schemas))
    }

    fn body(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

pub(super) struct Created<T>(pub(super) T);

impl<T: Serialize + JsonSchema + Send + 'static> ApiResponse for Created<T> {
    const STATUS: StatusCode = StatusCode::CREATED;

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<T>(schemas))
    }

    fn body(self) -> Response {
        Data(self.0).body()
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Page<T> {
    pub(super) items: Vec<T>,
    /// Pass it as `after` to get the next page. Null on the last.
    pub(super) next: Option<String>,
}

impl<T: Serialize + JsonSchema + Send + 'static> ApiResponse for Page<T> {
    const PAGED: bool = true;

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<Self>(schemas))
    }

    fn body(self) -> Response {
        Data(self).body()
    }
}

impl ApiResponse for Download {
    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        Some(json!({ "application/octet-stream": {} }))
    }

    fn body(self) -> Response {
        self.into_response()
    }
}

/// An error, as RFC 9457 has it.
#[derive(Serialize, JsonSchema)]
pub(super) struct ProblemDetails<'a> {
    status: u16,
    title: &'a str,
    /// The cause and the fix.
    detail: String,
    /// The wrong settings, one by one.
    problems: &'a [Problem],
}

pub(super) fn problem(status: StatusCode, error: &Error) -> Response {
    let title = status.canonical_reason().unwrap_or_default();
    let body = ProblemDetails { status: status.as_u16(), title, detail: error.to_string(), problems: error.problems() };
    let retry_header = match status {
        StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
        StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "5")]),
        _ => None,
    };
    (status, retry_header, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(body)).into_response()
}
