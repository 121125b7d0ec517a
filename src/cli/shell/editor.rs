//! Reading at the prompt: history, input over several lines, and completion.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use rustyline::completion::{Completer, extract_word};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config};
use tokio::runtime::Handle;

use super::super::note;
use super::script;
use crate::query::{Session, catalog};

const PROMPT: &str = "vulnlake> ";
const HISTORY_ENTRIES: usize = 5000;
const KEYWORDS: &str = "and between case count describe distinct else explain from group having ilike inner \
                        interval join left like limit not null order select then union using when where with";

pub struct Editor {
    editor: rustyline::Editor<Helper, FileHistory>,
    history: Option<PathBuf>,
}

fn history_path() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("vulnlake");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

impl Editor {
    pub fn new(session: Session) -> Result<Self> {
        let config =
            Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?;
        let mut editor = rustyline::Editor::with_config(config.build())?;
        editor.set_helper(Some(Helper(session)));
        let history = history_path();
        if let Some(path) = &history {
            // There is none the first time.
            let _ = editor.load_history(path);
        }
        Ok(Self { editor, history })
    }

    /// Whole statements or a command; nothing after Ctrl-C, and `None` after Ctrl-D.
    pub fn read(&mut self) -> Result<Option<String>> {
        let text = match tokio::task::block_in_place(|| self.editor.readline(PROMPT)) {
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            text => text?,
        };
        self.editor.add_history_entry(text.trim())?;
        if let Some(path) = self.history.take() {
            match self.editor.append_history(&path) {
                Ok(()) => self.history = Some(path),
                Err(error) => note(&format!("History is not kept: cannot write {}: {error}", path.display())),
            }
        }
        Ok(Some(as_command(&text).map_or(text, String::from)))
    }
}

/// What people type before they know the commands.
fn as_command(text: &str) -> Option<&'static str> {
    match text.trim().trim_end_matches(';').to_lowercase().as_str() {
        "exit" | "quit" => Some("\\q"),
        "help" => Some("\\?"),
        _ => None,
    }
}

struct Helper(Session);

impl rustyline::Helper for Helper {}

impl rustyline::highlight::Highlighter for Helper {}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let text = context.input();
        let is_whole =
            as_command(text).is_some() || script::pieces(text).iter().all(|piece| piece.is_complete);
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

fn is_break(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

impl Helper {
    /// Those of the tables that `text` names, or else of all.
    fn columns(&self, text: &str) -> Vec<String> {
        let mut tables = catalog::public_names();
        let is_named = |table: &&str| text.split(is_break).contains(table);
        if tables.iter().any(is_named) {
            tables.retain(is_named);
        }
        let schemas = tables.into_iter().flat_map(|table| Handle::current().block_on(self.0.columns(table)));
        schemas
            .flat_map(|schema| schema.fields().iter().map(|field| field.name().clone()).collect_vec())
            .collect()
    }
}

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        at: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let (start, word) = extract_word(text, at, None, is_break);
        let (word, before) = (word.to_lowercase(), text[..start].to_lowercase());
        let mut names = catalog::public_names().into_iter().map(String::from).collect_vec();
        if !matches!(before.split_whitespace().last(), Some("from" | "join" | "describe" | "\\d")) {
            let columns = self.columns(&text.to_lowercase());
            // After `t.` comes a column. Elsewhere a column is likelier than a table of the same beginning.
            if before.ends_with('.') || columns.iter().any(|column| column.starts_with(&word)) {
                names.clear();
            }
            names.extend(columns);
            names.extend(KEYWORDS.split(' ').filter(|_| !before.ends_with('.')).map(String::from));
        }
        Ok((start, names.into_iter().filter(|name| name.starts_with(&word)).sorted().dedup().collect()))
    }
}
