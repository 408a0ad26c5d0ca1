use std::time::{Duration, Instant};

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::copy_to_postgres;

use crate::environment::{Database, Environment};
use crate::output::{Output, counted, note};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Move {
    /// The postgres://… URL of a database that has no data of Connector's
    #[arg(id = "target", value_name = "DATABASE_URL")]
    target: String,
}

impl Move {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<()> {
        let (Database::Sqlite(path), Ok(Database::Postgres(url))) = (env.database()?, Database::at(&self.target))
        else {
            let hint = "run it with the settings of the SQLite deployment, and give it a postgres:// URL";
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("this command moves from SQLite to PostgreSQL; {hint}"),
            ));
        };
        env.require_deployment().await?;
        let from = connector_sqlite::open_alone(&path).await?;
        let to = connector_postgres::open(url).await?;
        let mut shown_at = None::<Instant>;
        let show = |done, total| {
            if shown_at.is_none_or(|then| then.elapsed() >= PROGRESS_EVERY) {
                shown_at = Some(Instant::now());
                note(format_args!("copying: {done} of {total} rows"));
            }
        };
        let rows = copy_to_postgres(&from, &to, show).await?;
        let words = format_args!(
            "moved {}, and checked the count of each table. Set CONNECTOR_DATABASE_URL to the new database for every \
             process, and keep the keys. {} still has everything: a process that runs on it would deliver again",
            counted(rows, "row"),
            path.display()
        );
        out.result(&serde_json::json!({ "rows": rows }), words);
        Ok(())
    }
}
