//! Mapping profiles, provenance, reports, exports, retention and erasure.

mod drafts;
mod erasure;
mod exports;
mod profiles;
mod provenance;
mod report;
mod retention;

use connector_core::engine::{ReplayOptions, Replayed};
use connector_core::model::{Direction, MappingSpec, RecordFilter};
use connector_core::{PipelineSpec, State};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PEOPLE, Rig, people};

fn mapped(template: Value) -> PipelineSpec {
    people().mapping(MappingSpec::template(template))
}

fn export() -> PipelineSpec {
    let mut spec = people();
    spec.direction = Direction::Export;
    spec
}

async fn push_and_deliver(rig: &Rig, values: Value) {
    rig.push(PEOPLE, &values).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
}

/// Replays the records in every state, outdated or not, and delivers.
async fn force_everything(rig: &Rig) -> Replayed {
    let filter = State::ALL.iter().copied().fold(RecordFilter::all(), RecordFilter::state);
    let replayed = rig.replay(PEOPLE, &filter, ReplayOptions::default().force(true)).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    replayed
}

/// A rig whose SQLite files can be searched.
async fn on_disk(spec: PipelineSpec) -> (Rig, TempDir) {
    let folder = TempDir::new().unwrap();
    let rig = Rig::on(connector_sqlite::open(folder.path().join("connector.db")).await.unwrap(), |it| it).await;
    rig.apply(spec).await.unwrap();
    (rig, folder)
}

fn files_hold(folder: &TempDir, marker: &str) -> bool {
    let mut files = std::fs::read_dir(folder).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| memchr::memmem::find(&bytes, marker.as_bytes()).is_some())
}
