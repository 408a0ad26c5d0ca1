//! The records, and the pipeline that takes them.

use std::ops::Range;

use connector_core::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value, json};

/// The pipeline's slug.
pub const SLUG: &str = "bench";
const SECRET: &str = "bench-secret";

/// Each field of a person, and its name at the registry.
pub const FIELDS: [(&str, &str); 15] = [
    ("id", "national_id"),
    ("first", "given_name"),
    ("last", "family_name"),
    ("dob", "birth_date"),
    ("sex", "gender"),
    ("phone", "phone_number"),
    ("village", "locality"),
    ("size", "household_size"),
    ("district", "district"),
    ("income", "income"),
    ("lat", "lat"),
    ("lon", "lon"),
    ("notes", "notes"),
    ("enumerator", "enumerator"),
    ("submitted", "submitted"),
];

/// How records are posted.
#[derive(Debug, Clone)]
pub struct Shape {
    /// The numbers of the people.
    pub people: Range<u64>,
    /// Records in a request.
    pub per_request: usize,
    /// Requests in flight.
    pub connections: usize,
    /// One in twenty fails the [`schema`].
    pub some_invalid: bool,
}

impl Shape {
    /// Many records a request.
    pub const BULK: Self = Self { people: 0..200_000, per_request: 100, connections: 16, some_invalid: false };
    /// One record a request.
    pub const TRICKLE: Self = Self { people: 0..20_000, per_request: 1, connections: 64, some_invalid: false };

    /// How many records it posts.
    pub fn total(&self) -> u64 {
        self.people.end - self.people.start
    }

    /// How many of them should reach the registry.
    pub fn deliverable(&self) -> u64 {
        self.people.clone().filter(|&number| self.is_valid(number)).count() as u64
    }

    fn is_valid(&self, number: u64) -> bool {
        !self.some_invalid || number % 20 != 7
    }

    /// Each request's body and signature.
    pub fn requests(&self) -> Vec<(Bytes, String)> {
        let request = |start: u64| {
            let numbers = start..self.people.end.min(start + self.per_request as u64);
            let people: Vec<String> = numbers.map(|number| person(number, self.is_valid(number))).collect();
            let body = format!("[{}]", people.join(","));
            let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).expect("any length will do");
            let signature = format!("sha256={}", hex::encode(mac.chain_update(&body).finalize().into_bytes()));
            (body.into(), signature)
        };
        self.people.clone().step_by(self.per_request).map(request).collect()
    }
}

/// An id that starts at random, as real ones do, and ends with the person's number.
pub fn id(number: u64) -> String {
    format!("P{:06}{number:09}", fastrand::Rng::with_seed(number).u32(..1_000_000))
}

/// About 470 bytes of JSON about an invented person.
pub fn person(number: u64, valid: bool) -> String {
    let mut random = fastrand::Rng::with_seed(!number);
    let first = ["Amara", "Tesfaye", "Noor", "Inés"][random.usize(..4)];
    let last = ["Okoro", "Bekele", "Haddad", "Muñoz"][random.usize(..4)];
    let id = id(number);
    let sex = ["F", "M"][number as usize % 2];
    let size = if valid { 1 + number % 9 } else { 0 };
    let income = random.u32(..100_000);
    let dob = format!("19{}-0{}-1{}", 50 + number % 50, 1 + number % 9, number % 9);
    let village = number % 977;
    let district = number % 31;
    let enumerator = number % 200;
    let notes = hex::encode(std::array::from_fn::<u8, 95, _>(|_| random.u8(..)));
    format!(
        concat!(
            r#"{{"id":"{}","first":"{}","last":"{}","dob":"{}","sex":"{}","phone":"+2519{:08}","village":"Village {}","#,
            r#""size":{},"district":"District {}","income":{},"lat":9.0123,"lon":38.7456,"notes":"{}","#,
            r#""enumerator":"enum-{}","submitted":"2026-03-01T10:00:00.000Z"}}"#
        ),
        id, first, last, dob, sex, number, village, size, district, income, notes, enumerator
    )
}

/// A pipeline that verifies, maps and signs, and delivers to a registry at this address.
pub fn pipeline(registry: &str) -> Value {
    let template: Map<_, _> = FIELDS.iter().map(|(from, to)| ((*to).to_owned(), format!("$.{from}").into())).collect();
    json!({
        "slug": SLUG, "id_path": "$.id", "sender": "coop-1", "register": "Individual",
        "transport": { "kind": "webhook", "verify": { "kind": "hmac_sha256", "secret": SECRET } },
        "mapping": { "kind": "template", "template": template },
        "delivery": {
            "kind": "openg2p", "url": registry, "data_model": "BENCH", "layout": "list",
            "batch_size": 1000, "retry_delay": "100ms",
        },
    })
}

/// The same, with no setting of its pace.
pub fn with_default_pace(mut pipeline: Value) -> Value {
    pipeline["delivery"].as_object_mut().into_iter().for_each(|delivery| drop(delivery.remove("batch_size")));
    pipeline
}

/// The same, with the [`schema`].
pub fn with_schema(mut pipeline: Value) -> Value {
    pipeline["schema"] = schema();
    pipeline
}

/// A schema with a rule for every mapped field, three of them patterns.
pub fn schema() -> Value {
    let text = json!({ "type": "string", "minLength": 1, "maxLength": 200 });
    let number = json!({ "type": "number" });
    json!({
        "type": "object",
        "required": ["national_id", "given_name", "family_name", "birth_date", "household_size"],
        "properties": {
            "national_id": { "type": "string", "pattern": "^P[0-9]{15}$" },
            "birth_date": { "type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$" },
            "phone_number": { "type": "string", "pattern": "^\\+[0-9]+$" },
            "gender": { "enum": ["F", "M"] },
            "household_size": { "type": "integer", "minimum": 1, "maximum": 40 },
            "income": { "type": "integer", "minimum": 0 },
            "given_name": text, "family_name": text, "locality": text, "district": text, "notes": text,
            "enumerator": text, "submitted": text, "lat": number, "lon": number,
        },
    })
}
