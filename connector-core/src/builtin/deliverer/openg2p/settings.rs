use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::builtin::deliverer::web::{Layout, MarkerSettings, RecordErrorSettings};
use crate::model::Paths;
use crate::secret::{Parameter, Parameters, Secret};
use crate::{Error, Result, net};

const INGEST: &str = "/partner/ingest_data";
/// The registry looks these up after all its other checks, and before it stores anything.
const NO_SUCH_FORM: [(&str, &str); 2] = [("register_id", "connector-probe"), ("intake_form_id", "connector-probe")];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The address of the registry's Partner API, such as https://registry.example.
    url: String,
    /// The mnemonic of the registry's data model for these records, such as HOUSEHOLD_V1.
    data_model: String,
    /// `list` sends a batch in one call, and needs a data model with is_list set. `single` makes a call for each record.
    /// Most models take `single`. Before the first list, the registry is asked whether its model does.
    #[schemars(required)]
    pub(super) layout: Option<Layout>,
    /// The shape of the message: `connector`, the default, or `dci` for a DCI data model.
    pub(super) envelope: Option<Shape>,
    /// For the `dci` envelope, the type of record by which the registry routes it, such as Farmer.
    pub(super) reg_record_type: Option<String>,
    /// Where the data model looks for the records, if not at message.payload.
    pub(super) records_at: Option<String>,
    /// Where the data model looks for the signature, and what it expects to be signed.
    #[serde(default)]
    pub(super) signature: SignatureSettings,
    /// A private key, as PEM, to sign with in place of the connector's own.
    pub(super) signing_key: Option<Secret>,
    /// The id under which the registry knows the signing key. Leave it empty, and the registry tries all the sender's.
    pub(super) kid: Option<String>,
    /// More query parameters, such as register_id and intake_form_id. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    pub(super) query: Parameters,
    /// For a data model with a response template of its own: the value in the reply that means success.
    pub(super) success: Option<MarkerSettings>,
    /// For such a model, where the reply has the correlation id.
    pub(super) correlation_id_path: Option<String>,
    /// Where the reply names the records that were refused, if the registry does that.
    pub(super) record_errors: Option<RecordErrorSettings>,
    /// A certificate, as PEM, to trust beside the usual ones.
    pub(super) ca_certificate: Option<String>,
    /// The address of a proxy to go through.
    pub(super) proxy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    Connector,
    Dci,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignatureSettings {
    /// Where the signature goes. By default header.signature, or signature in the `dci` envelope.
    pub(super) at: Option<String>,
    /// What is signed: message by default. A list, such as [header, message], signs one object of those parts.
    pub(super) over: Option<Paths>,
}

impl Settings {
    /// Where records go, and where a probe does.
    pub(super) fn addresses(&self) -> Result<(Url, Url)> {
        let mut ingest = net::parse_url("url", &self.url)?;
        let path = format!("{}{INGEST}", ingest.path().trim_end_matches('/').trim_end_matches(INGEST));
        ingest.set_path(&path);
        if self.data_model.trim().is_empty() {
            return Err(Error::setting("data_model", "this is empty; give the mnemonic of the registry's data model"));
        }
        ingest.query_pairs_mut().append_pair("data_model", &self.data_model);
        for (name, value) in &self.query {
            let wrong = |message| Error::setting(format!("query.{name}"), message);
            if ingest.query_pairs().any(|(taken, _)| taken == *name) {
                return Err(wrong("`data_model` or `url` already sets this; remove it"));
            }
            if let Parameter::Plain(value) = value {
                ingest.query_pairs_mut().append_pair(name, value);
            }
        }
        let mut probe = ingest.clone();
        let others = ingest.query_pairs().filter(|(name, _)| !NO_SUCH_FORM.iter().any(|(own, _)| own == name));
        probe.query_pairs_mut().clear().extend_pairs(others).extend_pairs(NO_SUCH_FORM);
        Ok((ingest, probe))
    }
}
