//! A PostgreSQL server for one test, which may crash it. The crash tests include this file too.

use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A throwaway server on loopback, removed with this value.
pub(crate) struct Cluster {
    pub(crate) folder: PathBuf,
    pub(crate) url: String,
}

impl Cluster {
    pub(crate) fn new() -> Self {
        Self::made_by("create")
    }

    /// The action is `create`, or `follow` and a URL.
    pub(crate) fn made_by(action: &str) -> Self {
        // Not under TMPDIR, which the server's own user may be unable to enter.
        let folder = tempfile::Builder::new().prefix("connector-postgres.").tempdir_in("/tmp").unwrap().keep();
        let mut cluster = Self { folder, url: String::new() };
        cluster.url = cluster.run(action);
        cluster
    }

    /// Runs an action of `scripts/postgres-cluster`, and returns what it prints.
    pub(crate) fn run(&self, action: &str) -> String {
        let output = self.script(action).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "postgres-cluster {action} failed");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn script(&self, action: &str) -> Command {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres-cluster"));
        let mut words = action.split(' ');
        script.args(words.next()).arg(&self.folder).args(words);
        script
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script("remove").status().ok();
    }
}
