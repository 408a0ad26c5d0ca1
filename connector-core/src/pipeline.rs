//! A runnable pipeline: its settings and its parts.

use std::sync::Arc;

use crate::model::PipelineSpec;
use crate::splitter::Splitter;
use crate::transport::PushTransport;
use crate::validator::Validator;
use crate::{Deliverer, Mapper, Transport};

/// A runnable pipeline: its settings and its parts.
///
/// Most pipelines are assembled from their settings. One that is implemented in code brings its own parts, so the
/// kinds named in its settings are only labels. Operators can pause and tune it, but not edit it. Each method is
/// called once for each revision of the settings.
///
/// ```
/// use std::sync::Arc;
///
/// use connector_core::{Deliverer, Pipeline, PipelineSpec};
///
/// /// Give it to `Builder::pipeline`.
/// struct Payments {
///     bank: Arc<dyn Deliverer>,
/// }
///
/// impl Pipeline for Payments {
///     fn spec(&self) -> PipelineSpec {
///         PipelineSpec::push("payments").id_path("$.reference").deliver_with("bank")
///     }
///
///     fn deliverer(&self) -> Arc<dyn Deliverer> {
///         self.bank.clone()
///     }
/// }
/// ```
pub trait Pipeline: Send + Sync + 'static {
    /// The settings.
    fn spec(&self) -> PipelineSpec;

    /// Where its records go.
    fn deliverer(&self) -> Arc<dyn Deliverer>;

    /// How its payloads arrive. By default, the host pushes them.
    fn transport(&self) -> Arc<dyn Transport> {
        Arc::new(PushTransport)
    }

    /// What splits its payloads. By default, the `format` setting decides.
    fn splitter(&self) -> Option<Arc<dyn Splitter>> {
        None
    }

    /// What reshapes its records. By default, the `mapping` setting decides.
    fn mapper(&self) -> Option<Arc<dyn Mapper>> {
        None
    }

    /// What checks its mapped records. By default, the `schema` setting decides.
    fn validator(&self) -> Option<Arc<dyn Validator>> {
        None
    }
}
