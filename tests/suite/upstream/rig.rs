//! A lake, and the mock that its config points at.

use std::ops::Deref;

use super::mock::{Seen, Stateful};
use crate::support::{Run, Sandbox};

pub struct Rig<W> {
    pub services: Stateful<W>,
    pub sandbox: Sandbox,
}

impl<W> Deref for Rig<W> {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl<W> Rig<W> {
    pub fn with_env(self, name: &str, value: &str) -> Self {
        Self { sandbox: self.sandbox.with_env(name, value), ..self }
    }

    /// Runs these words, expects `code`, and gives what was printed and asked for.
    #[track_caller]
    pub fn call(&self, words: &str, code: i32) -> (Run, Vec<Seen>) {
        self.services.server.take_seen();
        let run = self.run(&words.split_whitespace().collect::<Vec<_>>());
        assert_eq!(run.code, code, "{}{}", run.stdout, run.stderr);
        (run, self.services.server.take_seen())
    }
}
