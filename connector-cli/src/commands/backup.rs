use std::path::PathBuf;

use connector_core::{Error, ErrorKind, Result};

use crate::environment::{Database, Environment};
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Backup {
    /// The new file. One that exists is never overwritten
    file: PathBuf,
}

impl Backup {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<()> {
        let Database::Sqlite(database) = env.database()? else {
            return Err(Error::new(ErrorKind::Invalid, "this command copies SQLite; back PostgreSQL up with pg_dump"));
        };
        connector_sqlite::backup(database, &self.file).await?;
        let file = self.file.to_string_lossy();
        let words = format_args!("wrote {file}; it needs the master key and the signing key, which are not in it");
        out.result(&serde_json::json!({ "file": file }), words);
        Ok(())
    }
}
