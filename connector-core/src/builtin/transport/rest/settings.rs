use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::secret::Parameters;
use crate::transport::cursor::CursorSettings;

/// Reads records from a web API, page by page.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RestSettings {
    /// The address of the list of records. Keep keys and passwords out of it: they belong in the authentication.
    pub(super) url: String,
    /// How the source is asked. GET by default.
    #[serde(default)]
    pub(super) method: Verb,
    /// Parameters for the address, by name. They are encoded for you. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    pub(super) query: Parameters,
    /// Headers for every request, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    pub(super) headers: Parameters,
    /// The JSON object that a POST sends. A member can be a secret, written as {"secret": "TEXT"}.
    #[schemars(extend("additionalProperties" = { "x-may-be-secret": true }))]
    pub(super) body: Option<Map<String, Value>>,
    /// Where the parameters of the cursor and the paging go. In the address by default.
    #[serde(default)]
    pub(super) params_in: ParamsIn,
    /// Which value marks progress. Without it, every run reads everything and keeps what has changed.
    pub(super) cursor: Option<CursorSettings>,
    /// How the source leads from one page to the next. Without it, there is one page.
    pub(super) paging: Option<PagingSettings>,
    /// Paths in a page, or headers, that only look like an error, a total or a sign of more records.
    #[serde(default)]
    pub(super) ignore_signs: Vec<String>,
    /// Statuses with which this source says "try later", beside 408, 429, 502, 503 and 504.
    #[serde(default)]
    pub(super) passing_statuses: Vec<u16>,
    /// The certificate of a private authority that signed the source's own, as PEM text.
    pub(super) ca_certificate: Option<String>,
    /// The address of an HTTP proxy through which the source is reached.
    pub(super) proxy: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Verb {
    #[default]
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ParamsIn {
    /// In the address.
    #[default]
    Query,
    /// In the body of a POST. A name with dots, such as filter.since, reaches into an inner object.
    Body,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum PagingSettings {
    /// Each page holds the address of the next.
    NextUrl {
        /// Where that address is in the page.
        path: String,
        /// Where the page says whether more follow, if the last one has an address too.
        more_path: Option<String>,
    },
    /// The Link header holds the address of the next page.
    LinkHeader {},
    /// Each page holds a token for the next.
    Token {
        /// Where the token is in the page.
        path: String,
        /// The parameter that carries it.
        param: String,
        /// Where the page says whether more follow, if the last one has a token too.
        more_path: Option<String>,
    },
    /// The source is told how many records to skip.
    Offset(Counting),
    /// The source is told the number of the page.
    Page(Counting),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Counting {
    /// The parameter that carries the number.
    pub(super) param: String,
    /// The parameter that carries the size of a page.
    pub(super) size_param: Option<String>,
    /// How many records to ask for in a page. 100 by default.
    pub(super) size: Option<u32>,
    /// The number that the source counts from. By default 0 for an offset; for a page, the source is tried.
    pub(super) first: Option<u32>,
    /// Where the page says whether more follow.
    pub(super) more_path: Option<String>,
}
