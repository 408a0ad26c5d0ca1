use crate::deliverer::Call;
use crate::json::{Node, canonical};

const REGISTER_KEY: &str = "register_mnemonic";
/// The levels of nesting that the registry's serialiser can take.
const DEEPEST: usize = 254;

/// A call's records, with commas between them, in the two spellings that a signed message needs.
pub(super) struct Batch {
    /// With every value as it was written.
    pub(super) wire: Vec<u8>,
    /// As the registry will write them again to check the signature.
    pub(super) canonical: Vec<u8>,
}

impl Batch {
    /// Fails with the place and the reason of each record that cannot be signed.
    pub(super) fn new(call: &Call, register: &str, envelope_depth: usize) -> Result<Self, Vec<(usize, String)>> {
        let ending = format!(",\"{REGISTER_KEY}\":{}}}", serde_json::Value::from(register));
        let room = call.records.iter().map(|record| record.value.as_str().len() + ending.len()).sum();
        let mut batch = Self { wire: Vec::with_capacity(room), canonical: Vec::with_capacity(room) };
        let depth = (DEEPEST - envelope_depth).min(crate::model::Limits::DEEPEST);
        let mut refused = Vec::new();
        for (place, record) in call.records.iter().enumerate() {
            if place > 0 {
                batch.wire.push(b',');
                batch.canonical.push(b',');
            }
            if let Err(reason) = batch.add(record.value.as_str(), register, &ending, depth) {
                refused.push((place, reason));
            }
        }
        if refused.is_empty() { Ok(batch) } else { Err(refused) }
    }

    /// `ending` is the text that adds the register to an object, in place of its closing brace.
    fn add(&mut self, text: &str, register: &str, ending: &str, depth: usize) -> Result<(), String> {
        let mut record = Node::parse_within(text, depth)
            .map_err(|error| format!("the registry cannot take this record: {error}"))?;
        let Node::Object(members) = &record else {
            return Err(format!("the record is {}, and the registry takes only objects", record.describe()));
        };
        let extendable = !members.is_empty() && record.member(REGISTER_KEY).is_none();
        record.set(REGISTER_KEY, Node::Text(register.into()));
        match text.strip_suffix('}').filter(|_| extendable) {
            Some(open) => [open, ending].iter().for_each(|part| self.wire.extend_from_slice(part.as_bytes())),
            None => self.wire.extend_from_slice(record.to_json().as_str().as_bytes()),
        }
        canonical::write(&record, &mut self.canonical)
    }
}
