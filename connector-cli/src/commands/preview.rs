use std::path::PathBuf;
use std::process::ExitCode;

use connector_core::Result;
use connector_core::engine::Previewed;
use indicatif::ProgressBar;

use super::{done_if, files};
use crate::environment::Environment;
use crate::output::{self, counted, note};

#[derive(clap::Args)]
pub(crate) struct Preview {
    /// A manifest in YAML or JSON
    manifest: PathBuf,
    /// The sample, or - for standard input
    file: PathBuf,
    /// Which of the manifest's pipelines, if it has several
    #[arg(long, value_name = "SLUG")]
    pipeline: Option<String>,
    /// Print the body of each call in place of the records
    #[arg(long)]
    envelope: bool,
}

impl Preview {
    pub(super) async fn run(self, env: &Environment) -> Result<ExitCode> {
        let manifest = files::manifest(&self.manifest)?;
        let spec = files::one_pipeline(&manifest, self.pipeline.as_deref())?;
        // Only a mapping profile needs the deployment's database.
        let mut mappings = spec.mapping.iter().chain(spec.withdrawal.iter().map(|it| &it.mapping));
        let has_profile = mappings.any(|mapping| mapping.profile.is_some());
        let connector = if has_profile { env.open().await? } else { env.scratch().await? };
        let mut preview = connector.preview(spec).await.map_err(|error| manifest.locate(error))?;
        let mut passed = 0;
        let mut failed = 0;
        let mut filtered = 0;
        let mut warnings = Vec::new();
        for upload in files::uploads(&self.file, spec, connector.limits(), &ProgressBar::hidden())? {
            let records = preview.read(upload?).await?;
            warnings = preview.drift(&records).warnings();
            for record in &records {
                match &record.outcome {
                    Ok(_) => passed += 1,
                    Err((_, reason)) if record.filtered => {
                        filtered += 1;
                        note(format_args!("{}: left out, since {reason}", self.place(record)));
                    }
                    Err((category, reason)) => {
                        failed += 1;
                        note(format_args!("{}: {reason} [{category}]", self.place(record)));
                    }
                }
            }
            let shown = match self.envelope {
                true => preview.envelopes(&records).await?,
                false => records.into_iter().filter_map(|record| record.outcome.ok()).collect(),
            };
            output::write(String::from_iter(shown.iter().flat_map(|json| [json.as_str(), "\n"])));
        }
        warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        if failed + filtered > 0 || passed == 0 {
            note(format_args!("{} would be sent, and {} would not.", counted(passed, "record"), failed + filtered));
        }
        Ok(done_if(failed == 0))
    }

    fn place(&self, record: &Previewed) -> String {
        match (record.row, &record.external_id) {
            (Some(row), Some(id)) => format!("row {row}, id {id}"),
            (Some(row), None) => format!("row {row}"),
            (None, _) => self.file.display().to_string(),
        }
    }
}
