//! Why a form was not carried out, in the words of its own labels.

use connector_core::{Error, ErrorKind};

/// The name of each field outside the pipeline form, its label, and the key by which the engine knows it.
const FIELDS: &[(&str, &str, &str)] = &[
    ("batch_size", "Batch size", "delivery.batch_size"),
    ("interval", "Time between batches", "delivery.interval"),
    ("timeout", "Delivery timeout", "delivery.timeout"),
    ("concurrency", "Calls at once", "delivery.concurrency"),
    ("max_attempts", "Attempts", "delivery.max_attempts"),
    ("retry_delay", "First retry after", "delivery.retry_delay"),
    ("fetch_interval", "Fetch interval", "transport.interval"),
    ("fetch_timeout", "Source timeout", "transport.timeout"),
    ("position", "New position", ""),
    ("from", "From", ""),
    ("to", "Up to, not including", ""),
    ("file", "File", ""),
    ("content", "What should be sent on, before mapping", ""),
    ("reason", "Reason", ""),
    ("decision", "Decision's reference", "id"),
    ("author", "Decided by", ""),
    ("redactions", "Fields to leave out", ""),
    ("withdrawn_id", "Id to withdraw", ""),
    ("external_id", "External id", ""),
    ("confirm", "The same id again", ""),
    ("fields", "Fields that hold it", ""),
    ("retired_slug", "Its short name, to confirm", ""),
    ("name", "Name", ""),
    ("role", "Role", ""),
    ("tenant", "Tenant", ""),
    ("pipeline", "An uploader's pipeline", ""),
];

pub(super) fn label(name: &str) -> &'static str {
    FIELDS.iter().find(|(known, ..)| *known == name).map_or("", |(_, label, _)| label)
}

/// The label of a setting that has a field here, which the pipeline form gives it too.
pub(super) fn label_of_key(key: &str) -> Option<&'static str> {
    FIELDS.iter().find(|(.., known)| !known.is_empty() && *known == key).map(|(_, label, _)| *label)
}

/// A mistake, with the field that it is about. `name` and `label` are empty if it is about the whole.
#[derive(Clone)]
pub(super) struct Placed {
    pub(super) name: String,
    pub(super) label: String,
    pub(super) message: String,
}

#[derive(Clone, Default)]
pub(super) struct Refusal {
    pub(super) mistakes: Vec<Placed>,
    /// Somebody else got there first, and the page now shows what they did.
    pub(super) is_conflict: bool,
}

impl Refusal {
    /// `field` is where a mistake belongs that names none.
    pub(super) fn of(error: &Error, field: &str) -> Self {
        let place = |name: &str, message| Placed { name: name.to_owned(), label: label(name).to_owned(), message };
        if error.problems().is_empty() {
            let is_a_slip = matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::TooLarge);
            return Self {
                mistakes: vec![place(if is_a_slip { field } else { "" }, error.to_string())],
                is_conflict: error.kind() == ErrorKind::Conflict,
            };
        }
        let placed = error.problems().iter().map(|problem| {
            let is_it =
                |key: &str| !key.is_empty() && (problem.key == key || problem.key.split('.').next() == Some(key));
            match FIELDS.iter().find(|(name, _, key)| is_it(name) || is_it(key)) {
                Some((name, ..)) => place(name, problem.message.clone()),
                None => place(field, problem.to_string()),
            }
        });
        Self { mistakes: placed.collect(), is_conflict: false }
    }

    pub(super) fn beside(&self, name: &str) -> Vec<&str> {
        self.mistakes.iter().filter(|it| it.name == name).map(|it| it.message.as_str()).collect()
    }
}
