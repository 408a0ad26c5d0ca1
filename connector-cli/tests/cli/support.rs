//! A folder to run the binary in.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub(crate) struct Site(tempfile::TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Site {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The binary with these arguments, split at spaces, and none of the caller's `CONNECTOR_` variables.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_connector"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CONNECTOR_")) {
            command.env_remove(name);
        }
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        self.run_on(arguments, "")
    }

    pub(crate) fn run_on(&self, arguments: &str, input: &str) -> Ran {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// What a command that must succeed prints.
    pub(crate) fn ok(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.status, 0, "{arguments}: {ran:?}");
        ran.stdout
    }

    /// What it prints under `--json`.
    pub(crate) fn json(&self, arguments: &str) -> Vec<Value> {
        self.ok(&format!("{arguments} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn apply(&self, manifest: &str) {
        self.write("manifest.yaml", manifest);
        self.ok("apply manifest.yaml");
    }

    /// Starts `connector serve` on a free port, and returns once it listens.
    pub(crate) fn serve(&self) -> Served {
        let mut child = self.command("serve --listen 127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).expect("it listens");
        std::thread::spawn(|| log.for_each(|line| eprintln!("{line}")));
        Served { child, url }
    }
}

/// It is killed when this is dropped.
pub(crate) struct Served {
    child: Child,
    pub(crate) url: String,
}

impl Served {
    /// Sends SIGTERM, and returns the exit status.
    pub(crate) fn stop(mut self) -> Option<i32> {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap().success());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
