//! Sends signed records to the Partner API of an OpenG2P registry.

mod batch;
mod envelope;
mod reply;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, StatusCode};
use url::Url;

use self::batch::Batch;
use self::envelope::Envelope;
use self::reply::ReplyReader;
use self::settings::Settings;
use super::web::{self, Answer, Verdict};
use super::{Call, Deliverer, Reply};
use crate::model::{Json, Timestamp};
use crate::plugin::BuildContext;
use crate::signer::Signer;
use crate::{Error, Failure, Result, net};

pub(super) struct OpenG2p {
    client: net::Client,
    ingest: Url,
    ping: Url,
    envelope: Envelope,
    signer: Arc<dyn Signer>,
    replies: ReplyReader,
}

impl OpenG2p {
    pub(super) fn new(settings: Settings, context: &BuildContext) -> Result<Self> {
        let envelope = Envelope::new(&settings, context.spec())?;
        let (ingest, ping) = settings.addresses()?;
        let signer = web::signer(settings.signing_key.as_ref(), context)?.ok_or_else(|| {
            Error::setting("signing_key", "the registry needs a signature; give the connector a key, or set one here")
        })?;
        Ok(Self {
            client: web::client(context, settings.ca_certificate, settings.proxy)?,
            replies: ReplyReader::new(settings.success, settings.correlation_id_path, settings.record_errors)?,
            ingest,
            ping,
            envelope,
            signer,
        })
    }
}

#[async_trait]
impl Deliverer for OpenG2p {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        // The registry would answer such a record with an internal error, on every try and for the whole call.
        let batch = match Batch::new(call, &self.envelope) {
            Ok(batch) => batch,
            Err(rejected) => return Ok(Reply { rejected, others_wait: true, ..Reply::default() }),
        };
        let body = self.envelope.seal(call, &batch, self.signer.as_ref()).await?;
        let response = self.client.send(web::delivery(Method::POST, &self.ingest, call, body.into())?).await?;
        self.replies.read(call, &Answer::new(&response, &String::from_utf8_lossy(response.body())))
    }

    fn call_size(&self) -> usize {
        self.envelope.layout.call_size()
    }

    fn signer(&self) -> Option<Arc<dyn Signer>> {
        Some(self.signer.clone())
    }

    async fn render(&self, call: &Call) -> Result<Option<Json>, Failure> {
        let batch = Batch::new(call, &self.envelope).map_err(|mut unfit| Failure::reject(unfit.swap_remove(0).1))?;
        let body = self.envelope.seal(call, &batch, self.signer.as_ref()).await?;
        Ok(Some(Json::from_valid(String::from_utf8_lossy(&body).into_owned())))
    }

    async fn check(&self) -> Result<String, Failure> {
        let response = self.client.send(web::request(Method::GET, &self.ping, Bytes::new())?).await?;
        if [StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED].contains(&response.status()) {
            return Ok("the server answers, but not to GET /ping; only a delivery can prove the address".to_owned());
        }
        match Answer::new(&response, "").verdict_of_status(Timestamp::default()) {
            Some(Verdict::Failed(failure)) => Err(failure),
            Some(Verdict::Refused(reason)) => Err(Failure::blocked(reason + "; check `url`")),
            _ => Ok("the registry answers; only a delivery can prove the sender, model and key".to_owned()),
        }
    }
}
