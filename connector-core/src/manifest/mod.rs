//! Reading and writing manifests.

mod import;
mod scalar;
mod schema;
mod write;
mod yaml;

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::Value;

pub use import::{Import, import};
pub use schema::json_schema;
pub use write::to_yaml;
use yaml::Lines;

use crate::encoding::{to_utf8, without_bom};
use crate::model::{PipelineSpec, PluginSpec};
use crate::plugin::read_settings;
use crate::{Error, Problem, Result};

/// More than this for one pipeline would only bury the first.
const MOST_PROBLEMS: usize = 20;

/// The pipelines of one YAML or JSON file, and the line of each of their keys.
#[derive(Debug, Clone)]
pub struct Manifest {
    pipelines: Vec<PipelineSpec>,
    lines: Lines,
}

impl Manifest {
    /// Reads a manifest, or refuses it whole with each problem's line, key and fix.
    ///
    /// The keys that belong to a `kind` are checked when the pipelines are applied. Pass that error to
    /// [`Self::locate`].
    pub fn parse(text: &str) -> Result<Self> {
        let (document, lines) = yaml::parse(without_bom(text))?;
        let mut problems = Vec::new();
        let mut pipelines = Vec::new();
        let mut slugs = HashMap::new();
        let mut faults = Vec::new();
        for (nth, mut entry) in entries(document, &mut faults).into_iter().enumerate() {
            let slug = entry["slug"].as_str().map(str::to_owned);
            let mut found = Vec::new();
            pipelines.extend(read_pipeline(&mut entry, &mut found));
            if let Some(first) = slug.clone().and_then(|slug| slugs.insert(slug, nth)) {
                let line = lines.of(&format!("pipelines.{first}.slug"));
                found.push(problem("slug", format!("line {line} has this slug too; give each pipeline its own")));
            }
            problems.extend(found.into_iter().map(|problem| Problem {
                line: Some(lines.of(&format!("pipelines.{nth}.{}", problem.key))),
                pipeline: slug.clone(),
                ..problem
            }));
        }
        problems.extend(faults.into_iter().map(|fault| Problem { line: Some(lines.of(&fault.key)), ..fault }));
        problems.sort_by_key(|problem| problem.line);
        if problems.is_empty() { Ok(Self { pipelines, lines }) } else { Err(Error::settings(problems)) }
    }

    /// Reads a file's bytes: UTF-8, or UTF-16 with its byte order mark.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(&text_of(bytes)?)
    }

    /// The pipelines, in the order written.
    pub fn pipelines(&self) -> &[PipelineSpec] {
        &self.pipelines
    }

    /// The same, to change before they are applied, as reading their lookup tables does.
    pub fn pipelines_mut(&mut self) -> &mut [PipelineSpec] {
        &mut self.pipelines
    }

    /// Fills in the line of each problem that is about one of these pipelines.
    pub fn locate(&self, error: Error) -> Error {
        error.map_problems(|problem| {
            let is_its = |spec: &PipelineSpec| problem.pipeline.as_ref() == Some(&spec.slug);
            if let Some(nth) = self.pipelines.iter().position(is_its) {
                problem.line = Some(self.lines.of(&format!("pipelines.{nth}.{}", problem.key)));
            }
        })
    }
}

/// Reads a file that holds what stands under a pipeline's `mapping`: a `kind` and its keys.
pub fn read_mapping(bytes: &[u8]) -> Result<PluginSpec> {
    let (document, lines) = yaml::parse(&text_of(bytes)?)?;
    read_settings(&document, &[]).map_err(|error| error.map_problems(|it| it.line = Some(lines.of(&it.key))))
}

fn text_of(bytes: &[u8]) -> Result<String> {
    let bytes =
        to_utf8(&Bytes::copy_from_slice(bytes), encoding_rs::UTF_8).map_err(|error| Error::setting("", error))?;
    let end = match str::from_utf8(&bytes) {
        Ok(text) => match text.find('\0') {
            Some(nul) => nul,
            None => return Ok(text.to_owned()),
        },
        Err(error) => error.valid_up_to(),
    };
    let line = bytes[..end].split(|byte| *byte == b'\n').count();
    Err(Error::settings(vec![Problem { line: Some(line), ..problem("", "the file is not UTF-8; save it as UTF-8") }]))
}

fn problem(key: impl Into<String>, message: impl Into<String>) -> Problem {
    Problem { pipeline: None, key: key.into(), line: None, message: message.into() }
}

/// The items of `pipelines`.
fn entries(document: Value, problems: &mut Vec<Problem>) -> Vec<Value> {
    const SHAPE: &str = "a manifest is the key `pipelines:` with a list under it, each item starting `- slug: NAME`";
    let mut top = match document {
        Value::Object(top) if !top.contains_key("slug") => top,
        _ => serde_json::Map::new(),
    };
    top.remove("$schema");
    let list = top.remove("pipelines");
    problems.extend(top.keys().map(|key| problem(key, "unknown key; the nearest known key is `pipelines`")));
    match list {
        Some(Value::Array(entries)) => return entries,
        None if !top.is_empty() => {}
        _ => problems.push(problem("pipelines", SHAPE)),
    }
    Vec::new()
}

/// Serde stops at the first wrong key, so each is taken out to find the next.
fn read_pipeline(entry: &mut Value, problems: &mut Vec<Problem>) -> Option<PipelineSpec> {
    if !entry.is_object() {
        problems.push(problem("", "a pipeline is a set of keys; start it with `- slug: NAME`"));
        return None;
    }
    while problems.len() < MOST_PROBLEMS {
        let found = match read_settings(entry, &[]) {
            Ok(spec) => return Some(spec),
            Err(error) => error.problems().first()?.clone(),
        };
        let removed = remove(entry, &found.key);
        // A key that was misspelt or taken out is not also reported as missing.
        let name = format!("`{}`", found.key.rsplit('.').next().unwrap_or_default());
        if removed || !problems.iter().any(|earlier| earlier.key == found.key || earlier.message.ends_with(&name)) {
            problems.push(found);
        }
        if !removed {
            break;
        }
    }
    None
}

fn remove(entry: &mut Value, key: &str) -> bool {
    let Value::Object(members) = entry else { return false };
    members.remove(key).is_some()
        || key
            .split_once('.')
            .is_some_and(|(first, rest)| members.get_mut(first).is_some_and(|inner| remove(inner, rest)))
}
