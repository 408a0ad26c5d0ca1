//! Kinds of plugin, and how they are built from settings.
//!
//! A kind is a function from its settings to the plugin. The settings type derives `Deserialize`, with
//! `deny_unknown_fields`, and `JsonSchema`; its doc comments become the help in the Admin UI.

mod context;
mod registry;
mod settings;

pub use context::BuildContext;
pub(crate) use registry::{Factories, Plugins};
pub use registry::{Kind, Role};
pub use settings::NoSettings;
pub(crate) use settings::read_settings;
