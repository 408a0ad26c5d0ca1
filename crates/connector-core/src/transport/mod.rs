//! How payloads arrive.

mod pushed;

use async_trait::async_trait;

pub(crate) use pushed::PushTransport;

use crate::plugin::Plugins;
use crate::verifier::Verifier;

/// How payloads arrive: pushed to the pipeline's webhook, fetched page by page, or both.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// What checks a request to the webhook. With none, the pipeline has no webhook.
    fn verifier(&self) -> Option<&dyn Verifier> {
        None
    }

    /// Whether the source has to be asked.
    fn fetches(&self) -> bool {
        false
    }

    /// What it knows about the shape of its source's records.
    fn layout(&self) -> Layout {
        Layout::default()
    }
}

/// Where things are in a source's pages. A pipeline's own settings win over these.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Layout {
    /// Where the records are in a fetched page.
    pub records_path: Option<String>,
    /// Where the id of an item is, before `each` opens it.
    pub id_path: Vec<String>,
    /// Where its version is: the first of these paths that finds a value other than null.
    pub version_paths: Vec<String>,
    /// What to leave out of it when looking for duplicates, beside the pipeline's own `ignore_paths`.
    pub ignore_paths: Vec<String>,
}

pub(crate) fn register(plugins: &mut Plugins) {
    pushed::register(plugins);
}
