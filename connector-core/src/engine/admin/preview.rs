//! Shows what settings would make of a body. It stores nothing, sends nothing, and opens no secret.

use std::sync::Arc;

use super::AdminService;
use super::drift::first_half;
use crate::deliverer::{Call, Outgoing};
use crate::engine::base::Base;
use crate::engine::catalog::{
    MissingSecret, PipelineRevision, StoredPipeline, TransformError, Transformer, check_ranges, drop_secrets,
};
use crate::engine::intake::Upload;
use crate::error::Problems;
use crate::mapper::{Drift, Watch};
use crate::model::{
    Arrival, CallId, Category, Digest, Json, Payload, PipelineKey, PipelineSpec, PluginSpec, Provenance, Receipt,
    Record, RecordId, State,
};
use crate::plugin::BuildContext;
use crate::reader::{Reader, Source};
use crate::rules::{History, IntakePolicy, Verdict, classify};
use crate::task::compute;
use crate::{Deliverer, Error, Result};

/// A pipeline's settings, built so that they can be tried on any number of bodies.
pub struct Preview {
    base: Arc<Base>,
    pipeline: PipelineRevision,
    parts: Arc<(Arc<Reader>, Transformer)>,
    pub(super) deliverer: Option<Arc<dyn Deliverer>>,
    reads_pages: bool,
    watch: Option<Watch>,
    has_watched: bool,
}

/// What one item of a body would become. `Debug` leaves out all that could be about a person.
#[derive(Clone)]
#[non_exhaustive]
pub struct Previewed {
    /// Its item, line or row, from 1. `None` if the body as a whole cannot be read.
    pub row: Option<u32>,
    /// The source's id.
    pub external_id: Option<String>,
    /// What would be sent, or why nothing would.
    pub outcome: Result<Json, (Category, String)>,
    /// It is no failure: a filter leaves it out or withdraws its id, or another item stands for it, as the outcome says.
    pub filtered: bool,
    pub(super) arrival: Arrival,
}

debug_only!(Previewed { row, outcome });

impl AdminService<'_> {
    pub(crate) async fn preview(&self, spec: &PipelineSpec) -> Result<Preview> {
        Box::pin(self.build_preview(spec)).await.map_err(|error| error.in_pipeline(&spec.slug))
    }

    /// That of a saved pipeline's own parts, which reads a body as a push would.
    pub(super) async fn preview_of_pushes(&self, pipeline: &PipelineRevision) -> Result<Preview> {
        let runnable = self.catalog.runnable(pipeline).await?;
        let parts = (runnable.reader.clone(), self.catalog.bare_transformer(&pipeline.spec).await?);
        let pipeline = PipelineRevision::new(pipeline.stored.clone(), pipeline.revision);
        let (base, parts, deliverer) = (self.base.clone(), Arc::new(parts), Some(runnable.deliverer.clone()));
        Ok(Preview { base, pipeline, parts, deliverer, reads_pages: false, watch: None, has_watched: false })
    }

    async fn build_preview(&self, given: &PipelineSpec) -> Result<Preview> {
        let mut spec = given.clone();
        let plugins = &self.catalog.plugins;
        drop_secrets(&mut spec, plugins);
        // The tenant decides whose mapping profiles are read, and whose key signs.
        let stored = self.find(&spec.slug).await.ok().filter(|_| !self.caller.is_administrator());
        let owner = self.caller.tenant().or(stored.as_ref().map(|stored| stored.spec.tenant_name()));
        spec.tenant = owner.map(str::to_owned).or(spec.tenant);
        let context = self.catalog.build_context(&spec, self.caller);
        let mut problems = Problems::default();
        problems.take(check_ranges(&spec))?;

        // A part that cannot be built without the secret that it was given is done without.
        let source = &spec.transport.plugin;
        let target = &spec.delivery.plugin;
        let mut side = stand_in(&context, source, spec.authentication.is_some());
        side.verifier = spec.transport.verify.as_ref().map(|_| Arc::new(MissingSecret::in_preview()) as _);
        let transport = match plugins.transports.build(&source.kind, &source.settings, &side) {
            Err(_) if *source != given.transport.plugin => None,
            built => problems.take(built.map_err(|error| error.under("transport")))?,
        };
        let mut side = stand_in(&context, target, spec.delivery.authentication.is_some());
        side.signer = self.catalog.trial_signer(spec.tenant_name()).await?;
        let deliverer = match plugins.deliverers.build(&target.kind, &target.settings, &side) {
            Err(_) if *target != given.delivery.plugin => None,
            built => problems.take(built.map_err(|error| error.under("delivery")))?,
        };

        let layout = transport.as_ref().map(|transport| transport.layout()).unwrap_or_default();
        let reader = problems.take(Reader::new(&spec, &layout, None, plugins, &context))?;
        let transformer = problems.take(self.catalog.transformer(&spec, None, &context).await)?;
        let Some(parts) = reader.map(Arc::new).zip(transformer).filter(|_| problems.is_empty()) else {
            return Err(problems.into_error());
        };
        let reads_pages = transport.is_some_and(|transport| transport.fetches()) && spec.transport.verify.is_none();
        let pipeline = PipelineRevision::new(StoredPipeline { spec, ..StoredPipeline::default() }, 0);
        let watch = parts.1.watch();
        let base = self.base.clone();
        Ok(Preview { base, pipeline, parts: Arc::new(parts), deliverer, reads_pages, watch, has_watched: false })
    }
}

pub(super) fn fit_for(deliverer: Option<&dyn Deliverer>, value: Json) -> Result<Json, TransformError> {
    deliverer.and_then(|it| it.objection(&value)).map_or(Ok(value), |why| Err((Category::Permanent, why)))
}

fn stand_in(context: &BuildContext, peer: &PluginSpec, logs_in: bool) -> BuildContext {
    let peer_url = peer.settings.0.get("url").and_then(|url| url.as_str()).map(str::to_owned);
    let authenticator = logs_in.then(|| Arc::new(MissingSecret::in_preview()) as _);
    BuildContext { peer_url, authenticator, ..context.clone() }
}

impl Preview {
    /// Splits, maps and validates a body. For a pipeline that only fetches, it is read as a page of the source.
    pub async fn read(&self, upload: Upload) -> Result<Vec<Previewed>> {
        self.read_within(upload, usize::MAX).await
    }

    /// As [`read`](Self::read), for a server: a body whose records come to over about `bytes` is `TooLarge`.
    pub async fn read_within(&self, upload: Upload, bytes: usize) -> Result<Vec<Previewed>> {
        let mut source = upload.source(self.pipeline.origin("preview", self.base.now()));
        source.origin.run = self.reads_pages.then(|| "preview".to_owned());
        self.read_source(source, bytes).await
    }

    pub(crate) async fn read_source(&self, source: Source, bytes: usize) -> Result<Vec<Previewed>> {
        self.base.require_within_limit(&source.body)?;
        let mut room = self.base.memory.reading.room();
        room.resize(source.body.len().saturating_mul(8).min(bytes)).await?;
        let tenant = self.pipeline.spec.tenant_name().to_owned();
        let (parts, deliverer, now) = (self.parts.clone(), self.deliverer.clone(), self.base.now());
        let policy = IntakePolicy { fetched: source.origin.run.is_some(), ..IntakePolicy::default() };
        let too_large = move || {
            let hint = "try a part of it, or use `connector preview`";
            Error::too_large(format!("the sample's records come to over {} MiB; {hint}", bytes >> 20))
        };
        compute(usize::MAX, move || {
            let (reader, transformer) = &*parts;
            let reading = reader.read_within(&source, bytes);
            let (arrivals, has_rows) = match reading.ok_or_else(too_large)? {
                Ok(reading) => (reading.arrivals, true),
                Err(why) => (vec![source.as_reject(&why)], false),
            };
            let payload =
                Payload { origin: source.origin.clone(), digest: Digest::of(&source.body), ..Payload::default() };
            let provenance = Provenance::of(&Record::default(), &payload, &tenant);
            let mut left = bytes;
            let verdicts = classify(&arrivals, &mut History::default(), &policy, &Receipt::default(), now);
            let previewed = |(arrival, verdict): (Arrival, Verdict)| {
                let Arrival { original, traits, reject, .. } = &arrival;
                let row = has_rows.then_some(arrival.row);
                let external_id = arrival.external_id.clone().filter(|_| reject.is_none());
                let passed_over = |why: &str| (Err((Category::Permanent, why.to_owned())), true);
                let (outcome, filtered) = match (reject, verdict) {
                    (Some((_, why)), _) => (Err((Category::Permanent, why.clone())), false),
                    (_, Verdict::Duplicate { .. }) => passed_over("it came before"),
                    (_, Verdict::New { state: State::Superseded, .. }) => passed_over("a newer version came before"),
                    _ => match transformer.filters.judge(original, traits) {
                        Ok(Some(why)) => (Err((Category::Configuration, why.to_string())), why.is_sure()),
                        Err(why) => (Err((Category::Configuration, why)), false),
                        Ok(None) => {
                            let (row, external_id) = (row.unwrap_or(1), external_id.clone());
                            let provenance = Provenance { row, external_id, ..provenance.clone() };
                            let mapped = transformer.transform(original, traits, &[]);
                            let sent = mapped.and_then(|mapped| transformer.with_provenance(mapped, &provenance));
                            (sent.and_then(|sent| fit_for(deliverer.as_deref(), sent)), false)
                        }
                    },
                };
                left = left.checked_sub(outcome.as_ref().map_or(0, |it| it.as_str().len())).ok_or_else(too_large)?;
                Ok(Previewed { row, external_id, outcome, filtered, arrival })
            };
            arrivals.into_iter().zip(verdicts).map(previewed).collect()
        })
        .await?
    }

    /// What these records, with all that were given here before, show of the mapping.
    ///
    /// A field is new if the first half of the first records lacks it.
    pub fn drift(&mut self, records: &[Previewed]) -> Drift {
        let Some(watch) = &mut self.watch else { return Drift::default() };
        let sources = Vec::from_iter(records.iter().map(|record| &record.arrival).filter(|it| it.reject.is_none()));
        let known = if self.has_watched { 0 } else { first_half(sources.len()) };
        self.has_watched |= known > 0;
        sources[..known].iter().for_each(|it| watch.know(&it.original, &it.traits));
        sources.iter().for_each(|it| watch.see(&it.original, &it.traits));
        watch.drift()
    }

    /// The bodies of the calls that would carry those of these records that can be sent.
    pub async fn envelopes(&self, records: &[Previewed]) -> Result<Vec<Json>> {
        let delivery = &self.pipeline.spec.delivery;
        let now = self.base.now();
        let none = || Error::invalid(format!("`{}` has no envelope to show", delivery.plugin.kind));
        let deliverer = self.deliverer.as_ref().ok_or_else(none)?;
        let outgoing = |record: &Previewed| {
            let id = RecordId::new(PipelineKey::default(), record.row?.into());
            Some(Outgoing {
                external_id: record.external_id.clone(),
                ..Outgoing::new(id, record.outcome.clone().ok()?)
            })
        };
        let outgoing: Vec<Outgoing> = records.iter().filter_map(outgoing).collect();
        let mut envelopes = Vec::new();
        for records in outgoing.chunks(delivery.batch_size.min(deliverer.call_size()).max(1)) {
            let id = CallId(uuid::Uuid::new_v4().into_bytes());
            let call = Call { id, records: records.to_vec(), now, timeout: delivery.timeout.0, ..Call::default() };
            envelopes.push(deliverer.render(&call).await.map_err(Error::invalid)?.ok_or_else(none)?);
        }
        Ok(envelopes)
    }
}
