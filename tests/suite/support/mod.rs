//! What the tests share: the real binary in a scratch folder, a lake in memory, and stores.

mod faulty;
mod memory;
mod minio;
pub mod pack;
pub mod records;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use self::faulty::{Fault, Faulty};
pub use self::memory::{MemoryLake, block_on};
pub use self::minio::Minio;

/// The folder of invented advisories and alerts that the README imports.
pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/sample");

/// It runs for hours in little memory.
pub const ENDLESS_QUERY: &str = "select sum(value % 7) from generate_series(1, 1000000000000000)";

/// A scratch folder in which the binary runs, with none of the caller's settings or secrets.
pub struct Sandbox {
    folder: TempDir,
    env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Its lake is `./lake`.
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), env: Vec::new() }
    }

    /// Its lake holds the first five advisories of [`SAMPLE`], without its history or any alert.
    pub fn with_sample() -> Self {
        let parts = ["cvelist", "epss.csv", "github/advisories.json", "kev.json", "nvd/page.json", "osv"];
        let (sandbox, paths) = (Self::new(), parts.map(|part| format!("{SAMPLE}/{part}")));
        sandbox.ok(&Vec::from_iter(["import"].into_iter().chain(paths.iter().map(String::as_str))));
        sandbox
    }

    /// Its lake holds all of [`SAMPLE`], and tracks the sample's SBOM as the project `kiosk`.
    pub fn with_sample_project() -> Self {
        let (sbom, ignored) = (format!("{SAMPLE}.cdx.json"), format!("{SAMPLE}.ignore.toml"));
        let sandbox = Self::new();
        sandbox.ok(&["import", SAMPLE]);
        sandbox.ok(&["inventory", "add", &sbom, "--project", "kiosk", "--ignore", &ignored]);
        sandbox
    }

    /// Its lake is under a new prefix of `server`.
    pub fn on_s3(server: &Minio) -> Self {
        let sandbox = Self::new().with_env("VULNLAKE_LAKE", &format!("s3://{}", server.new_prefix()));
        server.env().iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value))
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vulnlake"));
        command
            .args(args)
            .current_dir(self.folder.path())
            .env_clear()
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// The stdout of a command that must exit 0.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.code, 0, "{args:?}: {}{}", run.stdout, run.stderr);
        run.stdout
    }

    /// The stderr of a command that must exit 1.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.code, 1, "{args:?}: {}{}", run.stdout, run.stderr);
        run.stderr
    }

    /// Imports these documents as one file of lines, and returns the summary.
    #[track_caller]
    pub fn import(&self, documents: &[Value]) -> String {
        self.write("input.ndjson", lines(documents));
        self.ok(&["import", "input.ndjson"])
    }

    /// A query's rows as lines of CSV, without the header.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.ok(&["sql", "--format", "csv", sql]).lines().skip(1).map(String::from).collect()
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn lines(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document}\n")).collect()
}

/// A path under `../shared/corpus`. A user's clone has none, and the test then says it was skipped.
pub fn corpus(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus").join(name);
    if !path.exists() {
        eprintln!("skipped: there is no {}", path.display());
    }
    path.exists().then_some(path)
}
