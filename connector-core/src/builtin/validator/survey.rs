//! Reads a schema before any validator does, to refuse what would be ignored, fetched, or followed for ever.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};
use url::Url;

use crate::{Error, Result};

/// Keywords whose value is a schema, or a list of schemas, for the same value as the schema that holds them.
const IN_PLACE: &str = "allOf anyOf oneOf not if then else";
/// The same, for a part of that value.
const ON_PARTS: &str = "items additionalItems prefixItems unevaluatedItems contains additionalProperties \
                        unevaluatedProperties propertyNames";
/// Keywords whose value is a table of schemas.
const TABLES_IN_PLACE: &str = "dependencies dependentSchemas";
const OTHER_TABLES: &str = "properties patternProperties definitions $defs";
const REFERENCES: &str = "$ref $dynamicRef $recursiveRef";
const ASSERTIONS: &str = "type enum const required dependentRequired format pattern multipleOf minimum maximum \
                          exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems uniqueItems \
                          minContains maxContains minProperties maxProperties";
const AFTER_DRAFT_7: &str = "prefixItems unevaluatedItems unevaluatedProperties dependentRequired dependentSchemas \
                             minContains maxContains $anchor $dynamicAnchor $dynamicRef $recursiveRef";
const FORMATS: &str = "date date-time time duration email hostname ipv4 ipv6 uri uri-reference uri-template iri \
                       iri-reference uuid json-pointer relative-json-pointer regex";
const FORMATS_OF_VALICO: &str = "date date-time email ipv4 ipv6 uuid";

/// References in a row that stay on one value. Validators follow them by recursion.
const LONGEST_CHAIN: usize = 64;

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn checks() -> impl Iterator<Item = &'static str> {
    let lists = [IN_PLACE, ON_PARTS, TABLES_IN_PLACE, ASSERTIONS, "properties patternProperties"];
    lists.into_iter().flat_map(|words| words.split(' '))
}

/// The dotted key of the setting at a JSON Pointer.
pub(super) fn key_at(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~")
}

fn wrong(pointer: &str, message: impl std::fmt::Display) -> Error {
    Error::setting(key_at(pointer), message)
}

fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// What was learnt about a schema. Its parts are known by their JSON Pointers.
#[derive(Default)]
pub(super) struct Survey {
    /// It has a keyword that draft 7 would ignore.
    pub(super) needs_later_draft: bool,
    /// The key of the first thing that valico would misjudge.
    pub(super) beyond_valico: Option<String>,
    /// For each part, the parts that it applies to the same value.
    in_place: BTreeMap<String, Vec<String>>,
    /// The parts that have an address or an anchor.
    named: HashMap<Url, String>,
    /// Not yet followed: the part, the keyword and the target.
    references: Vec<(String, String, Url)>,
}

impl Survey {
    pub(super) fn of(schema: &Value) -> Result<Self> {
        if !schema.is_object() && !schema.is_boolean() {
            return Err(wrong("", "a schema is an object, such as { type: object, required: [national_id] }"));
        }
        let base = Url::parse("schema://pipeline/").expect("a constant address");
        let mut survey = Self { named: HashMap::from([(base.clone(), String::new())]), ..Self::default() };
        survey.visit(schema, "", &base)?;
        while let Some((part, keyword, target)) = survey.references.pop() {
            let at = below(&part, &keyword);
            let pointer = survey.resolve(&target).map_err(|message| wrong(&at, message))?;
            let found = schema.pointer(&pointer).filter(|found| found.is_object() || found.is_boolean());
            survey.visit(found.ok_or_else(|| wrong(&at, DANGLING))?, &pointer, &target)?;
            survey.in_place.entry(part).or_default().push(pointer);
        }
        let mut lengths = HashMap::new();
        for part in survey.in_place.keys() {
            survey.chain_from(part, 0, &mut lengths)?;
        }
        Ok(survey)
    }

    fn visit(&mut self, schema: &Value, pointer: &str, base: &Url) -> Result<()> {
        let Some(keywords) = schema.as_object().filter(|_| !self.in_place.contains_key(pointer)) else { return Ok(()) };
        self.in_place.insert(pointer.to_owned(), Vec::new());
        let base = self.name(keywords, pointer, base);
        for (keyword, value) in keywords {
            let at = below(pointer, keyword);
            self.keyword(keyword, value, &at)?;
            if let Some(reference) = value.as_str().filter(|_| among(REFERENCES, keyword)) {
                let target = base.join(reference).map_err(|_| wrong(&at, DANGLING))?;
                self.references.push((pointer.to_owned(), keyword.clone(), target));
                // Draft 7 ignores whatever stands beside a reference.
                if checks().any(|check| keywords.contains_key(check)) {
                    self.note_later_draft(&at);
                }
            }
            let holds_schemas = among(IN_PLACE, keyword) || among(ON_PARTS, keyword);
            let parts: Vec<(String, &Value)> = match value {
                Value::Object(table) if among(TABLES_IN_PLACE, keyword) || among(OTHER_TABLES, keyword) => {
                    table.iter().map(|(key, part)| (below(&at, key), part)).collect()
                }
                Value::Array(list) if holds_schemas => {
                    list.iter().enumerate().map(|(nth, part)| (format!("{at}/{nth}"), part)).collect()
                }
                _ if holds_schemas => vec![(at, value)],
                _ => continue,
            };
            for (at, part) in parts {
                self.visit(part, &at, &base)?;
                if among(IN_PLACE, keyword) || among(TABLES_IN_PLACE, keyword) {
                    self.in_place.entry(pointer.to_owned()).or_default().push(at);
                }
            }
        }
        Ok(())
    }

    /// Notes the names of a part, and gives the address that its references are relative to.
    fn name(&mut self, keywords: &Map<String, Value>, pointer: &str, outer: &Url) -> Url {
        let text = |keyword| keywords.get(keyword).and_then(Value::as_str);
        let mut base = text("$id").or(text("id")).and_then(|id| outer.join(id).ok()).unwrap_or_else(|| outer.clone());
        self.named.entry(base.clone()).or_insert_with(|| pointer.to_owned());
        base.set_fragment(None);
        self.named.entry(base.clone()).or_insert_with(|| pointer.to_owned());
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(text) {
            self.named.extend(base.join(&format!("#{anchor}")).map(|name| (name, pointer.to_owned())));
        }
        base
    }

    fn keyword(&mut self, keyword: &str, value: &Value, at: &str) -> Result<()> {
        let text = value.as_str().unwrap_or_default();
        let misjudged = match keyword {
            "format" if !among(FORMATS, text) => {
                let hint = format!("use `pattern`, or one of {}", FORMATS.replace(' ', ", "));
                return Err(wrong(at, format!("this format would not be checked; {hint}")));
            }
            "format" => !among(FORMATS_OF_VALICO, text),
            "$schema" => !text.contains("/draft-07/") && !text.contains("/draft-06/"),
            "$id" => at != "/$id" && !text.starts_with('#'),
            "multipleOf" => !value.is_u64(),
            "const" | "enum" | "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                has_huge_number(value)
            }
            // valico's classes take in the digits and letters of every script.
            "pattern" => ["\\d", "\\D", "\\w", "\\W"].iter().any(|class| text.contains(class)),
            _ => false,
        };
        if misjudged {
            self.beyond_valico.get_or_insert_with(|| key_at(at));
        }
        if among(AFTER_DRAFT_7, keyword) {
            self.note_later_draft(at);
        }
        // Unknown keywords are allowed and check nothing, so a slip of the pen would turn a rule off.
        let plain = |word: &str| word.replace('_', "").to_lowercase();
        let is_slip =
            |check: &&str| strsim::osa_distance(&plain(check), &plain(keyword)) <= usize::from(check.len() > 3);
        match checks().find(is_slip).filter(|_| checks().all(|check| check != keyword)) {
            Some(meant) => Err(wrong(at, format!("unknown keyword, which would check nothing; write `{meant}`"))),
            None => Ok(()),
        }
    }

    fn note_later_draft(&mut self, at: &str) {
        self.needs_later_draft = true;
        self.beyond_valico.get_or_insert_with(|| key_at(at));
    }

    fn resolve(&self, target: &Url) -> Result<String, &'static str> {
        let mut document = target.clone();
        document.set_fragment(None);
        let root = self.named.get(&document).ok_or(REMOTE)?;
        match target.fragment().unwrap_or_default() {
            path if path.is_empty() || path.starts_with('/') => {
                let escaped = path.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
                Ok(url::form_urlencoded::parse(escaped.as_bytes()).fold(root.clone(), |root, (path, _)| root + &path))
            }
            _ => self.named.get(target).cloned().ok_or(DANGLING),
        }
    }

    /// The longest chain of parts from this one that stays on one value. A cycle is a chain with no end.
    fn chain_from<'s>(&'s self, part: &'s str, before: usize, known: &mut HashMap<&'s str, usize>) -> Result<usize> {
        if before + known.get(part).unwrap_or(&0) > LONGEST_CHAIN {
            let cause = "references here go round in a circle, or on and on, without reaching into the record";
            return Err(wrong(part, format!("{cause}; refer back only from under `properties` or `items`")));
        }
        if let Some(length) = known.get(part) {
            return Ok(*length);
        }
        let mut length = 0;
        for next in self.in_place.get(part).into_iter().flatten() {
            length = length.max(1 + self.chain_from(next, before + 1, known)?);
        }
        known.insert(part, length);
        Ok(length)
    }
}

const DANGLING: &str = "this points at no schema; write it like #/definitions/name, and define that name";
const REMOTE: &str = "this points outside the schema, and nothing is fetched; copy that schema under `definitions`";

/// Whether it holds a number that a float cannot tell from its neighbour.
fn has_huge_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_huge_number),
        Value::Object(members) => members.values().any(has_huge_number),
        Value::Number(number) => number.as_f64().is_none_or(|number| number.abs() >= 2_f64.powi(53)),
        _ => false,
    }
}
