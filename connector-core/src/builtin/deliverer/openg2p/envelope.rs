//! The message around the records, and its signature.
//!
//! The envelope is a small tree whose only null marks the place of the records. Their text is spliced in as it is written.

use std::io;

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Serializer, Value, json};

use super::batch::Batch;
use super::settings::{Settings, Shape};
use crate::builtin::deliverer::web::{Layout, place};
use crate::crypto::detached_jws;
use crate::deliverer::Call;
use crate::model::{Paths, PipelineSpec};
use crate::signer::Signer;
use crate::{Error, Failure, Result};

pub(super) struct Envelope {
    pub(super) layout: Layout,
    pub(super) register: String,
    /// The levels of nesting around a record.
    pub(super) depth: usize,
    shape: Shape,
    /// All that is the same in every call.
    frame: Value,
    signature_at: Vec<String>,
    /// One part is signed as it is, and several as one object.
    signed: Vec<Vec<String>>,
    kid: Option<String>,
}

impl Envelope {
    pub(super) fn new(settings: &Settings, spec: &PipelineSpec) -> Result<Self> {
        let layout = settings.layout.ok_or_else(|| Error::setting("layout", NO_LAYOUT))?;
        let sender = required(spec.sender.as_deref(), "sender", "the partner that the registry knows us as")?;
        let register = required(spec.register.as_deref(), "register", "the register that records go into")?;
        let shape = settings.envelope.unwrap_or(Shape::Connector);
        let frame = match shape {
            Shape::Connector => connector_frame(settings, layout, sender)?,
            Shape::Dci => dci_frame(settings, sender, register)?,
        };
        let usual_place = if shape == Shape::Dci { "signature" } else { "header.signature" };
        let over = settings.signature.over.clone().unwrap_or_else(|| Paths::One("message".to_owned()));
        let envelope = Self {
            layout,
            register: register.to_owned(),
            depth: depth_of(&frame),
            shape,
            frame,
            signature_at: body_place("signature.at", settings.signature.at.as_deref().unwrap_or(usual_place))?,
            signed: over.as_slice().iter().map(|part| body_place("signature.over", part)).collect::<Result<_>>()?,
            kid: settings.kid.clone().filter(|kid| !kid.is_empty()),
        };
        envelope.check_signature_settings()?;
        Ok(envelope)
    }

    fn check_signature_settings(&self) -> Result<()> {
        let mut sample = self.unsigned(&Call::default());
        if self.signed.is_empty() || !self.signed.iter().all(|part| find(&sample, part).is_some_and(is_signable)) {
            let hint = "use message, header, message.payload or [header, message]";
            return Err(Error::setting("signature.over", format!("this is not a part of the envelope; {hint}")));
        }
        if self.signed.iter().any(|part| self.signature_at.starts_with(part)) {
            let message = "a signature cannot sit inside what it covers; set `at: signature`, or change `over`";
            return Err(Error::setting("signature.at", message));
        }
        if !insert(&mut sample, &self.signature_at, "".into()) {
            return Err(Error::setting("signature.at", "something else is there; use signature or header.signature"));
        }
        Ok(())
    }

    fn unsigned(&self, call: &Call) -> Value {
        let mut envelope = self.frame.clone();
        let header = &mut envelope["header"];
        header["message_id"] = call.id.to_string().into();
        match self.shape {
            Shape::Connector => header["timestamp"] = call.now.to_string().into(),
            Shape::Dci => {
                header["message_ts"] = call.now.to_string().into();
                header["total_count"] = call.records.len().into();
            }
        }
        envelope
    }

    /// Whether a call's records are sent as a list, even if there is only one.
    pub(super) fn has_list(&self) -> bool {
        self.layout == Layout::List || self.shape == Shape::Dci
    }

    /// The body of the request.
    pub(super) async fn seal(&self, call: &Call, batch: &Batch, signer: &dyn Signer) -> Result<Vec<u8>, Failure> {
        self.sign(self.unsigned(call), batch, signer).await
    }

    /// The body of a probe. Where the records belong it has an object that no register would take, and never a list.
    pub(super) async fn seal_probe(&self, call: &Call, signer: &dyn Signer) -> Result<Vec<u8>, Failure> {
        let layout = if self.layout == Layout::List { "list" } else { "single" };
        let object = json!({ "connector_probe": layout }).to_string().into_bytes();
        let mut envelope = self.unsigned(call);
        unlist(&mut envelope);
        self.sign(envelope, &Batch { wire: object.clone(), canonical: object }, signer).await
    }

    async fn sign(&self, mut envelope: Value, batch: &Batch, signer: &dyn Signer) -> Result<Vec<u8>, Failure> {
        if self.shape == Shape::Connector {
            envelope["header"]["signature_algorithm"] = signer.algorithm().into();
        }
        let part = |keys: &[String]| find(&envelope, keys).cloned().unwrap_or_default();
        let signed = match self.signed.as_slice() {
            [only] => part(only),
            parts => parts.iter().fold(json!({}), |mut together, keys| {
                insert(&mut together, keys, part(keys));
                together
            }),
        };
        let signature = detached_jws(signer, &spliced(signed, &batch.canonical), self.kid.as_deref()).await?;
        insert(&mut envelope, &self.signature_at, signature.into());
        Ok(spliced(envelope, &batch.wire))
    }
}

const NO_LAYOUT: &str = "this is required; write `list` if the registry's data model has is_list set, and `single` if it \
                         has not, or if you are unsure. `connector check` tells whether it fits";

fn required<'a>(value: Option<&'a str>, key: &str, meaning: &str) -> Result<&'a str> {
    let missing = || Error::setting(format!("../{key}"), format!("an OpenG2P registry needs this; give {meaning}"));
    value.filter(|value| !value.trim().is_empty()).ok_or_else(missing)
}

/// The registry's own key paths start at `$.body`, which is its name for what we send.
fn body_place(key: &str, text: &str) -> Result<Vec<String>> {
    place(key, text.strip_prefix("$.body.").map_or(text.to_owned(), |below| format!("$.{below}")).as_str())
}

fn connector_frame(settings: &Settings, layout: Layout, sender: &str) -> Result<Value> {
    if settings.reg_record_type.is_some() {
        return Err(Error::setting("reg_record_type", "only the DCI envelope has this; add `envelope: dci`"));
    }
    let at = body_place("records_at", settings.records_at.as_deref().unwrap_or("message.payload"))?;
    let mut frame = json!({ "header": { "sender_id": sender } });
    let records = if layout == Layout::List { json!([null]) } else { Value::Null };
    if at[0] == "header" || !insert(&mut frame, &at, records) {
        return Err(Error::setting("records_at", "records cannot go in the header; use a place like message.records"));
    }
    Ok(frame)
}

fn dci_frame(settings: &Settings, sender: &str, register: &str) -> Result<Value> {
    if settings.records_at.is_some() {
        return Err(Error::setting("records_at", "the DCI envelope has a fixed place for records; remove this"));
    }
    let record_type = settings.reg_record_type.as_deref().filter(|name| !name.is_empty()).ok_or_else(|| {
        Error::setting("reg_record_type", "the registry routes DCI records by this; add it, for example Farmer")
    })?;
    Ok(json!({
        "header": { "version": "1.0.0", "action": "on-search", "sender_id": sender, "is_msg_encrypted": false },
        "message": {
            "search_response": [{ "data": { "reg_type": register, "reg_record_type": record_type, "reg_records": [null] } }]
        },
    }))
}

fn is_signable(part: &Value) -> bool {
    matches!(part, Value::Object(_) | Value::Array(_) | Value::Null)
}

fn find<'v>(envelope: &'v Value, keys: &[String]) -> Option<&'v Value> {
    keys.iter().try_fold(envelope, |part, key| part.get(key))
}

/// Puts a value where nothing is yet, and says whether it could.
fn insert(envelope: &mut Value, keys: &[String], value: Value) -> bool {
    match (envelope.as_object_mut(), keys) {
        (Some(members), [key]) => members.insert(key.clone(), value).is_none(),
        (Some(members), [key, below @ ..]) => insert(members.entry(key).or_insert(json!({})), below, value),
        _ => false,
    }
}

/// Takes away the list around the place of the records.
fn unlist(part: &mut Value) {
    match part {
        Value::Array(items) if items[..] == [Value::Null] => *part = Value::Null,
        Value::Array(items) => items.iter_mut().for_each(unlist),
        Value::Object(members) => members.values_mut().for_each(unlist),
        _ => {}
    }
}

fn depth_of(part: &Value) -> usize {
    match part {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

/// Canonical text, with `records` in the place marked for them.
fn spliced(mut part: Value, records: &[u8]) -> Vec<u8> {
    part.sort_all_objects();
    let mut out = Serializer::with_formatter(Vec::with_capacity(records.len() + 1024), NullAs(records));
    part.serialize(&mut out).expect("writing to memory cannot fail");
    out.into_inner()
}

/// Writes compact JSON, with this text in place of a null.
struct NullAs<'a>(&'a [u8]);

impl Formatter for NullAs<'_> {
    fn write_null<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(self.0)
    }
}
