//! The built-in mapping languages.

#[cfg(feature = "jmespath")]
mod jmespath;
mod template;

use crate::mapper::Declared;
use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    plugins.mapper("template", |settings, context| template::TemplateMapper::new(settings, context).map(Declared::new));
    #[cfg(feature = "jmespath")]
    plugins.mapper("jmespath", |settings, _| jmespath::JmesPath::new(settings).map(Declared::new));
}
