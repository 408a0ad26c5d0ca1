//! Sends signed records to the Partner API of an OpenG2P registry.

mod batch;
mod call_size;
mod envelope;
mod reply;
mod settings;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use http::Method;
use url::Url;

use batch::Batch;
use call_size::CallSize;
use envelope::Envelope;
use reply::{Model, ReplyReader};
use settings::Settings;

use super::web::{self, HttpResponse, Layout};
use crate::builtin::authenticator::with_secrets;
use crate::deliverer::{Call, Deliverer, Outgoing, Probe, Reply};
use crate::model::{CallId, Json, RecordId};
use crate::plugin::BuildContext;
use crate::signer::Signer;
use crate::task::compute;
use crate::{Clock, Error, Failure, Result, net, trees};

pub(super) struct OpenG2p {
    client: net::Client,
    ingest: Url,
    probe: Url,
    envelope: Envelope,
    signer: Arc<dyn Signer>,
    replies: ReplyReader,
    list_size: CallSize,
    clock: Arc<dyn Clock>,
}

impl OpenG2p {
    pub(super) fn new(settings: Settings, context: &BuildContext) -> Result<Self> {
        let envelope = Envelope::new(&settings, context.spec())?;
        let (ingest, probe) = settings.addresses()?;
        let signer = web::signer(settings.signing_key.as_ref(), context)?.ok_or_else(|| {
            Error::setting("signing_key", "the registry needs a signature; give the connector a key, or set one here")
        })?;
        let options = net::Options { ca_certificate: settings.ca_certificate.clone(), proxy: settings.proxy.clone() };
        Ok(Self {
            client: net::Client::new(&with_secrets(context, &settings.query, &Default::default())?, &options)?,
            replies: ReplyReader::new(settings)?,
            ingest,
            probe,
            envelope,
            signer,
            list_size: CallSize::new(),
            clock: context.clock(),
        })
    }

    async fn batch_of(&self, call: &Call) -> Result<Result<Batch, Vec<(usize, String)>>, Failure> {
        let Envelope { register, depth, .. } = &self.envelope;
        if !call.records.iter().any(|record| trees::is_large(record.value.as_str().as_bytes())) {
            return Ok(Batch::new(call, register, *depth));
        }
        let (call, register, depth) = (call.clone(), register.clone(), *depth);
        compute(usize::MAX, move || Batch::new(&call, &register, depth)).await.map_err(Failure::unavailable)
    }

    async fn ask_for_layout(&self) -> Probe {
        let call = Call { id: CallId(uuid::Uuid::new_v4().into_bytes()), now: self.clock.now(), ..Call::default() };
        let model = async {
            let body = self.envelope.seal_probe(&call, self.signer.as_ref()).await?;
            let response = self.client.send(web::delivery(Method::POST, &self.probe, &call, body.into())?).await?;
            self.replies.read_probe(&call, &HttpResponse::new(&response, &String::from_utf8_lossy(response.body())))
        };
        let model = model.await;
        let stored = model == Ok(Model::SingleAndStored);
        let outcome = model.and_then(|model| match (model, self.envelope.layout) {
            (Model::List, _) if !self.envelope.has_list() => {
                Err(Failure::configuration("the registry's data model takes a list; set `layout: list`"))
            }
            (Model::Single | Model::SingleAndStored, Layout::List) => Err(Failure::configuration(
                "the registry's data model takes one record a call, and would lose a list; set `layout: single`, or \
                 have is_list set on the model",
            )),
            _ => Ok(()),
        });
        Probe { outcome, stored }
    }
}

#[async_trait]
impl Deliverer for OpenG2p {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        // The registry would answer such a record with an internal error, on every try and for the whole call.
        let batch = match self.batch_of(call).await? {
            Ok(batch) => batch,
            Err(rejected) => return Ok(Reply { rejected, others_wait: true, ..Reply::default() }),
        };
        let body = self.envelope.seal(call, &batch, self.signer.as_ref()).await?;
        drop(batch);
        let began = Instant::now();
        let sent = self.client.send(web::delivery(Method::POST, &self.ingest, call, body.into())?).await;
        let reply = sent.and_then(|response| {
            self.replies.read(call, &HttpResponse::new(&response, &String::from_utf8_lossy(response.body())))
        });
        let stored = reply.as_ref().is_ok_and(|reply| !reply.others_wait);
        self.list_size.note(call.records.len(), stored, began.elapsed(), call.timeout);
        reply
    }

    fn call_size(&self) -> usize {
        self.envelope.layout.call_size().min(self.list_size.get())
    }

    fn signer(&self) -> Option<Arc<dyn Signer>> {
        Some(self.signer.clone())
    }

    fn objection(&self, value: &Json) -> Option<String> {
        let call = Call { records: vec![Outgoing::new(RecordId::default(), value.clone())], ..Call::default() };
        Some(Batch::new(&call, &self.envelope.register, self.envelope.depth).err()?.pop()?.1)
    }

    async fn render(&self, call: &Call) -> Result<Option<Json>, Failure> {
        let batch = Batch::new(call, &self.envelope.register, self.envelope.depth)
            .map_err(|mut unfit| Failure::reject(unfit.swap_remove(0).1))?;
        let body = self.envelope.seal(call, &batch, self.signer.as_ref()).await?;
        Ok(Some(Json::from_valid(String::from_utf8_lossy(&body).into_owned())))
    }

    async fn check(&self) -> Result<String, Failure> {
        self.ask_for_layout().await.outcome?;
        Ok("the registry accepts the sender and the key, and its data model takes this layout".to_owned())
    }

    async fn probe(&self) -> Option<Probe> {
        Some(self.ask_for_layout().await)
    }

    /// A model without `is_list` acknowledges a list, and then loses it.
    fn needs_probe(&self) -> bool {
        self.envelope.layout == Layout::List
    }
}
