//! The processor time of each step, for a payload of 100 records.
//!
//! The first three run through `Connector::preview`, and each adds one step to the one before it. Splitting takes each
//! record's digest as it goes; `digest` is that of the whole payload.

use connector_benches::workload::{Shape, pipeline, schema};
use connector_core::crypto::{Algorithm, SigningKey, detached_jws};
use connector_core::deliverer::canonical_json;
use connector_core::engine::Upload;
use connector_core::model::Digest;
use connector_core::{Connector, Json, PipelineSpec};
use criterion::{Criterion, Throughput};

fn main() -> connector_benches::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let key = SigningKey::generate(Algorithm::Es256);
    let store = runtime.block_on(connector_sqlite::open_in_memory())?;
    let connector =
        runtime.block_on(Connector::builder(store).signing_key(SigningKey::generate(Algorithm::Es256)).build())?;
    let (body, _) = Shape { people: 0..100, ..Shape::BULK }.requests().remove(0);

    let mapped: PipelineSpec = serde_json::from_value(pipeline("http://127.0.0.1:1"))?;
    let mut split = mapped.clone();
    split.mapping = None;
    let validated = mapped.clone().schema(schema());

    let mut criterion = Criterion::default().configure_from_args();
    let mut steps = criterion.benchmark_group("100 records");
    steps.throughput(Throughput::Elements(100));
    for (name, spec) in [("split", split), ("and map", mapped), ("and validate", validated)] {
        let preview = runtime.block_on(connector.preview(&spec))?;
        steps.bench_function(name, |it| it.iter(|| runtime.block_on(preview.read(Upload::new(body.clone()))).unwrap()));
    }
    steps.bench_function("digest", |it| it.iter(|| Digest::of(&body)));
    let message = Json::from_text(str::from_utf8(&body)?)?;
    let sign = || runtime.block_on(detached_jws(&key, canonical_json(&message).unwrap().as_bytes(), None)).unwrap();
    steps.bench_function("sign", |it| it.iter(sign));
    steps.finish();
    criterion.final_summary();
    Ok(())
}
