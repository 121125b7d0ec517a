//! A scheduler and its executors, as processes on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::support::{Run, Sandbox};

pub struct Node(pub Child);

impl Node {
    /// Returns its first message too.
    fn start(mut command: Command) -> (Self, String) {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        thread::spawn(move || lines.for_each(|line| eprintln!("{line}")));
        (Self(process), first)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Cluster {
    pub url: String,
    pub executors: Vec<Node>,
    _scheduler: (Node, Sandbox),
}

impl Cluster {
    /// The scheduler has no lake and no credentials.
    pub fn scheduler() -> Self {
        let folder = Sandbox::new();
        let (scheduler, said) = Node::start(folder.command(&["cluster", "scheduler"]));
        let url = said.rsplit(' ').next().unwrap().to_owned();
        assert!(url.starts_with("df://127.0.0.1:"), "{said}");
        Self { url, executors: Vec::new(), _scheduler: (scheduler, folder) }
    }

    /// Two executors on the lake of `sandbox`.
    pub fn on(sandbox: &Sandbox) -> Self {
        let mut cluster = Self::scheduler();
        cluster.join(sandbox);
        cluster.join(sandbox);
        assert_eq!(cluster.run(sandbox, &["select 1"]).code, 0);
        cluster
    }

    fn join(&mut self, sandbox: &Sandbox) {
        let args = ["cluster", "executor", "--scheduler", &self.url];
        let mut command = sandbox.command(&args);
        command.env("TMPDIR", sandbox.path("."));
        let (executor, said) = Node::start(command);
        assert!(said.starts_with("Working for"), "{said}");
        self.executors.push(executor);
        thread::sleep(Duration::from_millis(500));
    }

    /// Waits for an executor, if none has joined yet.
    pub fn run(&self, sandbox: &Sandbox, args: &[&str]) -> Run {
        let args = [&["sql", "--cluster", &self.url, "--partitions", "3", "--format", "csv"], args].concat();
        let tries = (0..100).map(|_| sandbox.run(&args));
        let is_early = |run: &Run| run.stderr.contains("it has no executor") && !self.executors.is_empty();
        tries.into_iter().find(|run| !is_early(run)).expect("no executor joined")
    }
}
