//! Which splitter reads a body.

use std::sync::Arc;

use crate::encoding::{essence, is_zip, without_bom};
use crate::model::{FormatSpec, Origin, Settings};
use crate::plugin::{BuildContext, Plugins, Role};
use crate::splitter::Splitter;
use crate::{Error, Result};

const JSON: [&str; 2] = ["json", "jsonl"];
pub(crate) const TABLES: [&str; 3] = ["csv", "tsv", "xlsx"];

/// A pipeline's `format`, built.
pub(crate) enum Format {
    /// The host's splitter reads every body.
    Own(Arc<dyn Splitter>),
    /// Every file is read as this kind of JSON.
    Json(Arc<dyn Splitter>),
    /// The built-in kinds, among which [`kind_of`] chooses.
    BuiltIn { spec: FormatSpec, splitters: Vec<(&'static str, Arc<dyn Splitter>)> },
}

impl Format {
    /// The keys in an error are relative to `format`.
    pub(crate) fn new(spec: FormatSpec, plugins: &Plugins, context: &BuildContext) -> Result<Self> {
        let build = |kind, settings| plugins.splitters.build(kind, settings, context);
        let is_known = |kind: &str| plugins.kind(Role::Splitter, kind).is_some();
        if let Some(kind) = spec.kind.as_deref().filter(|kind| !(TABLES.contains(kind) && is_known(kind))) {
            return build(kind, &spec.settings).map(if JSON.contains(&kind) { Self::Json } else { Self::Own });
        }
        let common = Settings(spec.settings.0.clone().into_iter().filter(|(key, _)| key == "decimal").collect());
        let mut splitters = vec![("json", build("json", &common)?), ("jsonl", build("jsonl", &common)?)];
        for kind in TABLES {
            if is_known(kind) {
                splitters.push((kind, build(kind, &spec.settings)?));
            } else if let Some(key) = spec.settings.0.keys().find(|key| !common.0.contains_key(*key)) {
                return Err(Error::setting(key, NO_TABLES));
            }
        }
        Ok(Self::BuiltIn { spec, splitters })
    }

    pub(crate) fn is_built_in(&self) -> bool {
        !matches!(self, Self::Own(_))
    }

    /// Whether a part of a form holds records, to go by its label.
    pub(crate) fn reads(&self, part: &Origin) -> bool {
        let has_kind = !matches!(self, Self::BuiltIn { spec, .. } if spec.kind.is_none());
        let is_text = |name: &String| name.rsplit_once('.').is_none_or(|(_, end)| end.eq_ignore_ascii_case("txt"));
        let content_type = part.content_type.as_deref();
        let is_bare = content_type.is_none_or(|kind| kind.starts_with("text/") || kind.ends_with("/octet-stream"));
        labelled(part).is_some() || has_kind && is_bare && part.file_name.as_ref().is_some_and(is_text)
    }

    pub(crate) fn splitter(&self, origin: &Origin, body: &[u8]) -> Result<&dyn Splitter> {
        match self {
            Self::Own(splitter) | Self::Json(splitter) => Ok(splitter.as_ref()),
            Self::BuiltIn { spec, splitters } => {
                let kind = kind_of(spec, origin, body);
                let found = splitters.iter().find(|(name, _)| *name == kind);
                found.map(|(_, splitter)| splitter.as_ref()).ok_or_else(|| Error::invalid(NO_TABLES))
            }
        }
    }
}

const NO_TABLES: &str = "this program reads no tables; build it with the `tables` feature, or send JSON";

/// The kind that reads a body which starts with these bytes.
pub(crate) fn kind_of<'s>(spec: &'s FormatSpec, origin: &Origin, start: &[u8]) -> &'s str {
    let is_json = matches!(without_bom(start).trim_ascii_start().first(), Some(b'{' | b'['));
    match (spec.kind.as_deref(), labelled(origin)) {
        // A program can push its own values to a pipeline that otherwise takes tables.
        (Some(kind), Some(json @ ("json" | "jsonl"))) if is_json && TABLES.contains(&kind) => json,
        (Some(kind), _) => kind,
        _ if is_zip(start) => "xlsx",
        (None, Some(kind)) => kind,
        (None, None) if is_json || spec.settings.0.is_empty() => "json",
        (None, None) => "csv",
    }
}

fn labelled(origin: &Origin) -> Option<&'static str> {
    origin.file_name.as_deref().and_then(by_name).or_else(|| by_type(origin.content_type.as_deref()?))
}

fn by_name(file_name: &str) -> Option<&'static str> {
    match file_name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "json" => Some("json"),
        "jsonl" | "ndjson" => Some("jsonl"),
        "csv" => Some("csv"),
        "tsv" | "tab" => Some("tsv"),
        // The last three are refused by name.
        "xlsx" | "xlsm" | "xls" | "xlsb" | "ods" => Some("xlsx"),
        _ => None,
    }
}

fn by_type(content_type: &str) -> Option<&'static str> {
    match essence(content_type).rsplit(['/', '+']).next()?.trim_start_matches("x-") {
        "json" => Some("json"),
        "jsonl" | "ndjson" | "jsonlines" => Some("jsonl"),
        // Browsers on Windows give a CSV file Excel's type.
        "csv" | "comma-separated-values" | "vnd.ms-excel" => Some("csv"),
        "tab-separated-values" | "tsv" => Some("tsv"),
        "vnd.openxmlformats-officedocument.spreadsheetml.sheet" => Some("xlsx"),
        _ => None,
    }
}
