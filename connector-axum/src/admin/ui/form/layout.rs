//! Which setting stands where on the page.

use connector_core::PipelineSpec;
use connector_core::plugin::{Kind, Role};
use connector_core::schemars::generate::SchemaSettings;
use serde_json::Value;

use super::schema::{self, Place};
use super::{Control, Field, Input, Variant, labels};

/// The ends of the keys that must be given, though their schemas cannot say so.
const REQUIRED: [&str; 3] = ["slug", "mapping.profile", "mapping.version"];

pub(in crate::admin) struct Form {
    pub(super) sections: Vec<Section>,
}

pub(in crate::admin) struct Section {
    pub(in crate::admin) id: &'static str,
    pub(in crate::admin) title: &'static str,
    pub(in crate::admin) about: &'static str,
    pub(super) fields: Vec<Field>,
}

struct Schemas<'a> {
    pipeline: Value,
    kinds: &'a [Kind],
}

impl Schemas<'_> {
    fn of(&self, key: &str) -> &Value {
        key.split('.').fold(&self.pipeline, |schema, name| &schema["properties"][name])
    }

    /// The fields of these keys: some in plain sight, and more that are folded away.
    fn fields(&self, prominent: &[&str], more: &[&str]) -> Vec<Field> {
        let field = |key: &&str| {
            let mut field = schema::field(Place::at(key), self.of(key));
            if ["enabled", "paused"].contains(key) {
                field.control = Control::Input(Input::Flag);
                field.help.truncate(field.help.find(" When absent").unwrap_or(field.help.len()));
            }
            Field {
                prominent: prominent.contains(key),
                required: REQUIRED.iter().any(|end| key.ends_with(end)),
                ..field
            }
        };
        prominent.iter().chain(more).map(field).collect()
    }

    fn variants(&self, place: &Place, role: Role) -> Vec<Variant> {
        let mut kinds: Vec<_> = self.kinds.iter().filter(|kind| kind.role == role).collect();
        let usual = |name: &str| labels::USUAL_KINDS.iter().position(|known| *known == name);
        kinds.sort_by_key(|kind| (kind.name == "none", usual(&kind.name).unwrap_or(usize::MAX)));
        kinds.into_iter().map(|kind| schema::variant(place, &kind.name, &kind.schema)).collect()
    }

    /// A choice among the kinds of a role, after the variants that name no kind.
    fn choice(&self, place: Place, role: Role, mut variants: Vec<Variant>) -> Field {
        variants.extend(self.variants(&place, role));
        place.field(&Value::Null, Control::Choice(variants))
    }

    fn authentication(&self, key: &str) -> Field {
        let place = Place::at(key);
        let mut variants = vec![Variant::without_kind("none", "None", "", vec![])];
        variants.extend(self.variants(&place, Role::Authenticator).into_iter().filter(|it| it.id != "none"));
        place.field(&Value::Null, Control::Choice(variants))
    }

    fn source(&self) -> Vec<Field> {
        let place = Place::at("transport");
        let mut transports = self.variants(&place, Role::Transport);
        if let Some(webhook) = transports.iter_mut().find(|variant| variant.id == "webhook") {
            webhook.fields.push(self.choice(place.variant("webhook").child("verify"), Role::Verifier, vec![]));
        }
        let closed = Variant::without_kind("none", "No webhook", "", vec![]);
        let mut also_pushed = self.choice(place.child("verify"), Role::Verifier, vec![closed]);
        (also_pushed.label, also_pushed.prominent) = ("Also take pushes, verified by".to_owned(), false);

        let mut fetching = vec![self.authentication("authentication")];
        let usual = ["transport.interval", "transport.timeout", "transport.records_path"];
        fetching.extend(self.fields(&usual, &["transport.max_pages", "transport.reread_every"]));
        fetching.push(also_pushed);
        let fetching = Place::at("fetching").field(&Value::Null, Control::Fetching(fetching));
        vec![place.field(&Value::Null, Control::Choice(transports)), fetching]
    }

    fn records(&self) -> Vec<Field> {
        let place = Place::at("format");
        let table = self.kinds.iter().find(|kind| kind.role == Role::Splitter && kind.name == "csv");
        let table = table.map(|kind| schema::fields(&place.variant("(any)"), &kind.schema)).unwrap_or_default();
        let any = Variant::without_kind("any", "Automatic", "The content type or the file name decides.", table);
        let mut fields =
            self.fields(&["id_path", "records_path", "version_path", "each"], &["ignore_paths", "row_annotations"]);
        fields.push(Field { prominent: false, ..self.choice(place, Role::Splitter, vec![any]) });
        fields
    }

    fn mapper(&self, key: &str, with_none: &str) -> Field {
        let place = Place::at(key);
        let mut variants = vec![Variant::without_kind("none", "None", with_none, vec![])];
        variants.extend(self.variants(&place, Role::Mapper));
        let registered = self.fields(&[&format!("{key}.profile"), &format!("{key}.version")], &[]);
        variants.push(Variant::without_kind("profile", "Registered profile", "", registered));
        place.field(&Value::Null, Control::Choice(variants))
    }

    fn mapping(&self) -> Vec<Field> {
        let mut fields = vec![self.mapper("mapping", "Records are delivered as received.")];
        fields.extend(self.fields(&["schema"], &[]));
        fields
    }

    fn withdrawals(&self) -> Vec<Field> {
        let mut fields = self.fields(&["when", "withdrawn_when"], &[]);
        let missing = Control::Fetching(self.fields(&["withdraw_missing"], &[]));
        fields.push(Place::at("fetching").field(&Value::Null, missing));
        let with_none = "If the receiver has the record, its withdrawal is held until somebody deals with it there.";
        fields.push(self.mapper("withdrawal.mapping", with_none));
        fields
    }

    fn delivery(&self) -> Vec<Field> {
        let mut fields = vec![self.choice(Place::at("delivery"), Role::Deliverer, vec![])];
        let pace = ["delivery.interval", "delivery.concurrency", "delivery.max_attempts", "delivery.retry_delay"];
        fields.extend(self.fields(&["sender", "register", "delivery.batch_size", "delivery.timeout"], &pace));
        fields.extend(self.fields(&[], &["delivery.provenance_as", "delivery.skip_unchanged"]));
        fields.push(Field { prominent: false, ..self.authentication("delivery.authentication") });
        fields
    }
}

impl Form {
    pub(in crate::admin) fn new(kinds: &[Kind]) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schemas = Schemas { pipeline: settings.into_generator().subschema_for::<PipelineSpec>().to_value(), kinds };
        let section = |id, title, about, fields| Section { id, title, about, fields };
        let basics =
            schemas.fields(&["name", "slug", "platform"], &["tenant", "direction", "id", "stamp", "allow_plain_http"]);
        let upkeep = schemas.fields(&["quiet_after", "retention", "enabled", "paused"], &[]);
        let sections = vec![
            section("basics", "Basics", "What this pipeline is called, and whose data it carries.", basics),
            section("source", "Source", "A partner sends records to us, or we collect them.", schemas.source()),
            section("records", "Records", "How a payload is split, and how duplicates are found.", schemas.records()),
            section("mapping", "Mapping", "The shape that the receiver wants.", schemas.mapping()),
            section("withdrawals", "Withdrawals", "What is left out or taken back.", schemas.withdrawals()),
            section("delivery", "Delivery", "Where records go, and how fast.", schemas.delivery()),
            section("upkeep", "Upkeep", "When to warn, and how long to keep content.", upkeep),
        ];
        Self { sections }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.sections.iter().flat_map(|section| &section.fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys<'a>(fields: impl IntoIterator<Item = &'a Field>, found: &mut Vec<&'a str>) {
        for field in fields {
            found.push(&field.key);
            match &field.control {
                Control::Group(inner) | Control::Fetching(inner) => keys(inner, found),
                Control::Choice(variants) => variants.iter().for_each(|variant| keys(&variant.fields, found)),
                Control::Input(_) => {}
            }
        }
    }

    #[test]
    fn every_setting_of_a_pipeline_has_a_field() {
        let form = Form::new(&[]);
        let mut found = Vec::new();
        keys(form.fields(), &mut found);
        let manifest = connector_core::manifest::json_schema(&[]);
        let properties = |schema: &Value| schema["properties"].as_object().cloned().unwrap_or_default();
        let settings = properties(&manifest["properties"]["pipelines"]["items"]);
        assert!(settings.len() > 20);
        for (name, schema) in settings {
            let inner = properties(&schema).into_iter().filter(|(inner, _)| inner != "kind");
            for key in inner.map(|(inner, _)| format!("{name}.{inner}")).chain([name.clone()]) {
                assert!(found.contains(&key.as_str()) || key == "withdrawal", "the form lacks `{key}`");
            }
        }
    }
}
