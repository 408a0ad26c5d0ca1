use std::path::PathBuf;

use connector_core::{Result, manifest};

use super::files;
use crate::output::{self, Output, note};

#[derive(clap::Args)]
pub(crate) struct Import {
    /// What the Python connector answers to GET /connectors, or - for standard input
    file: PathBuf,
    /// The address of the registry's Partner API, which that JSON does not hold
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
}

impl Import {
    pub(super) fn run(self, out: Output) -> Result<()> {
        let import = manifest::import(&files::read(&self.file)?, self.registry.as_deref())?;
        if out.json {
            output::json(&serde_json::json!({ "pipelines": import.pipelines }));
        } else {
            output::write(manifest::to_yaml(&import.pipelines)?);
        }
        import.notes.iter().for_each(|remark| note(format_args!("note: {remark}")));
        Ok(())
    }
}
