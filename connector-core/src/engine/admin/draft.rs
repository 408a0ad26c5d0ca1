//! Trying a mapping, a schema or a filter on stored records before it is saved.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AdminService;
use super::preview::fit_for;
use crate::engine::base::LARGEST_READ_BYTES;
use crate::engine::catalog::{Difference, TransformError, Transformer, differences_in_text};
use crate::json::Path;
use crate::mapper::{Drift, Filters};
use crate::model::{
    Category, FormatSpec, Json, MappingSpec, PipelineSpec, Provenance, RecordFilter, RecordId, Traits, WithdrawalSpec,
};
use crate::store::RecordQuery;
use crate::task::compute;
use crate::{Deliverer, Result};

/// The most failures and fields that a trial lists.
const LISTED: usize = 200;
const SAMPLED: usize = 20;

/// The settings to try. What is `None` is tried without.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Draft {
    /// The mapping.
    pub mapping: Option<MappingSpec>,
    /// The schema.
    pub schema: Option<Value>,
    /// The `decimal` and `missing` to map under. When absent, those that are saved.
    pub format: Option<FormatSpec>,
    /// The filter for what is sent.
    pub when: Option<String>,
    /// The filter for what is taken back.
    pub withdrawn_when: Option<String>,
    /// The mapping of a withdrawal. A record for which it would fail counts as failed.
    pub withdrawal: Option<WithdrawalSpec>,
    /// The constant fields. When absent, those that are saved.
    pub row_annotations: Option<BTreeMap<String, Value>>,
    /// The key under which provenance is sent along.
    pub provenance_as: Option<String>,
    /// All the settings that it was made from, for their deliverer. When absent, the saved one is asked.
    #[serde(skip)]
    whole: Option<Box<PipelineSpec>>,
}

impl From<&PipelineSpec> for Draft {
    fn from(spec: &PipelineSpec) -> Self {
        Self {
            mapping: spec.mapping.clone(),
            schema: spec.schema.clone(),
            format: Some(spec.format.clone().unwrap_or_default()),
            when: spec.when.clone(),
            withdrawn_when: spec.withdrawn_when.clone(),
            withdrawal: spec.withdrawal.clone(),
            row_annotations: Some(spec.row_annotations.clone()),
            provenance_as: spec.delivery.provenance_as.clone(),
            whole: Some(Box::new(spec.clone())),
        }
    }
}

/// What a draft makes of stored records, beside what today's settings do.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trial {
    /// Records that the draft would send.
    pub passed: u64,
    /// Records that it would hold back.
    pub failed: u64,
    /// Records that its filters would leave out or withdraw.
    pub filtered: u64,
    /// Rejects, and records with no content. They were not tried.
    pub skipped: u64,
    /// Records that pass, and do not today.
    #[serde(rename = "mended")]
    pub fixed: u64,
    /// Records that pass today, and would fail or be filtered.
    pub broken: u64,
    /// Records whose mapped form differs from today's.
    pub changed: u64,
    /// Why records fail, the commonest reason first.
    pub failures: Vec<TrialFailure>,
    /// The fields that differ, in the order of their keys.
    pub fields: Vec<FieldChange>,
    /// What it would send for the first 20 records that pass.
    pub sample: Vec<(RecordId, Json)>,
    /// Where the draft and the pipeline's recent records are apart.
    pub drift: Drift,
}

/// One reason for which a draft holds records back.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TrialFailure {
    /// Its category.
    pub category: Category,
    /// The reason.
    pub reason: String,
    /// How many records fail for it.
    pub records: u64,
    /// One of them.
    pub example: RecordId,
}

/// One field that a draft maps differently.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FieldChange {
    /// The field, with its two values in the example.
    #[serde(flatten)]
    pub difference: Difference,
    /// In how many records it differs.
    pub records: u64,
    /// One of them.
    pub example: RecordId,
}

#[derive(Default)]
struct Findings {
    trial: Trial,
    failures: BTreeMap<TransformError, TrialFailure>,
    fields: BTreeMap<String, FieldChange>,
}

struct Unsent {
    error: TransformError,
    is_filtered: bool,
}

/// What a record maps to, and what is sent for it.
type Tried = Result<(Json, Json), Unsent>;

fn try_on(
    transformer: &Transformer,
    deliverer: Option<&dyn Deliverer>,
    content: &[u8],
    traits: &Traits,
    redactions: &[Path],
    provenance: &Provenance,
) -> Tried {
    let failed = |error| Unsent { error, is_filtered: false };
    let judged = transformer.filters.judge(content, traits).map_err(|why| failed((Category::Configuration, why)))?;
    if let Some(why) = judged {
        let error = (Category::Configuration, format!("it would be left out or withdrawn, since {why}"));
        return Err(Unsent { error, is_filtered: true });
    }
    let mapped = transformer.transform(content, traits, redactions).map_err(failed)?;
    match transformer.withdrawal().map(|withdrawal| withdrawal.transform(content, traits, redactions)) {
        Some(Err((category, why))) => Err(failed((category, format!("in `withdrawal.mapping`, {why}")))),
        _ => {
            let sent = transformer.with_provenance(mapped.clone(), provenance).and_then(|it| fit_for(deliverer, it));
            Ok((mapped, sent.map_err(failed)?))
        }
    }
}

impl Findings {
    fn add(&mut self, example: RecordId, today: Tried, drafted: Tried) {
        let trial = &mut self.trial;
        let has_room = trial.sample.len() < SAMPLED;
        trial.sample.extend(drafted.iter().filter(|_| has_room).map(|(_, sent)| (example, sent.clone())));
        match (today, drafted) {
            (Err(_), Err(Unsent { is_filtered: true, .. })) => trial.filtered += 1,
            (today, Err(Unsent { error, is_filtered })) => {
                *if is_filtered { &mut trial.filtered } else { &mut trial.failed } += 1;
                trial.broken += u64::from(today.is_ok());
                let (category, reason) = error.clone();
                self.failures.entry(error).or_insert(TrialFailure { category, reason, records: 0, example }).records +=
                    1;
            }
            (Err(_), Ok(_)) => (trial.passed, trial.fixed) = (trial.passed + 1, trial.fixed + 1),
            (Ok((today, _)), Ok((drafted, _))) => {
                let differences = differences_in_text(today.as_str(), drafted.as_str());
                trial.passed += 1;
                trial.changed += u64::from(!differences.is_empty());
                for difference in differences {
                    let field = self.fields.entry(difference.key.clone());
                    field.or_insert(FieldChange { difference, records: 0, example }).records += 1;
                }
            }
        }
    }

    fn finish(self) -> Trial {
        let mut failures: Vec<_> = self.failures.into_values().collect();
        failures.sort_by_key(|failure| std::cmp::Reverse(failure.records));
        failures.truncate(LISTED);
        Trial { failures, fields: self.fields.into_values().take(LISTED).collect(), ..self.trial }
    }
}

impl AdminService<'_> {
    pub(crate) async fn trial(&self, slug: &str, draft: &Draft, filter: &RecordFilter, limit: usize) -> Result<Trial> {
        let pipeline = self.find(slug).await?;
        let Draft { mapping, schema, format, when, withdrawn_when, withdrawal, row_annotations, provenance_as, whole } =
            draft.clone();
        let saved = PipelineSpec::clone(&pipeline.spec);
        let format = format.or(saved.format.clone());
        let row_annotations = row_annotations.unwrap_or(saved.row_annotations.clone());
        let mut spec =
            PipelineSpec { mapping, schema, format, when, withdrawn_when, withdrawal, row_annotations, ..saved };
        spec.delivery.provenance_as = provenance_as;
        Filters::new(&spec).map_err(|error| error.in_pipeline(slug))?;
        let context = self.catalog.build_context(&spec, self.caller);
        let today = self.catalog.bare_transformer(&pipeline.spec).await?;
        let drafted = self.catalog.transformer(&spec, None, &context).await.map_err(|error| error.in_pipeline(slug))?;
        self.catalog.audit_view(self.caller, &pipeline, "a trial of a draft").await?;
        let drift = self.drift(&pipeline, &drafted).await?;
        let saved = self.catalog.runnable(&pipeline).await.ok().map(|parts| parts.deliverer.clone());
        let deliverers = match whole {
            Some(whole) => [saved, self.preview(&whole).await.ok().and_then(|preview| preview.deliverer)],
            None => [saved.clone(), saved],
        };

        let query = RecordQuery::new(filter.clone().pipeline(pipeline.key), 0).with_content(LARGEST_READ_BYTES);
        let mut query = query.newest_first();
        let mut left = limit;
        let mut work = (today, drafted, Findings::default());
        let mut room = self.base.memory.reading.room();
        room.resize(LARGEST_READ_BYTES).await?;
        while left > 0 {
            query.limit = left.min(500);
            let page = self.base.store.records(&query).await?;
            let Some(last) = page.last() else { break };
            (query.after, left) = (Some(last.id), left.saturating_sub(page.len()));
            let redactions = self.delivery.redactions(pipeline.key, &page).await?;
            let (payloads, tenant) = (self.base.payloads_of(pipeline.key, &page).await?, spec.tenant_name().to_owned());
            let [todays, drafts] = deliverers.clone();
            work = compute(usize::MAX, move || {
                let (today, drafted, findings) = &mut work;
                for record in &page {
                    let is_mapped = record.reject.is_none() && !record.is_bare_withdrawal();
                    let Some(content) = record.content().filter(|_| is_mapped) else {
                        findings.trial.skipped += 1;
                        continue;
                    };
                    let paths =
                        record.release.as_ref().and_then(|id| redactions.get(id)).map_or(&[][..], Vec::as_slice);
                    let provenance =
                        payloads.get(&record.payload).map(|it| Provenance::of(record, it, &tenant)).unwrap_or_default();
                    let tried = |it, deliverer| try_on(it, deliverer, content, &record.traits, paths, &provenance);
                    findings.add(record.id, tried(today, todays.as_deref()), tried(drafted, drafts.as_deref()));
                }
                work
            })
            .await?;
        }
        Ok(Trial { drift, ..work.2.finish() })
    }
}
