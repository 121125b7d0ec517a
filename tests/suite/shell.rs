//! `sql` on scripts, and at its prompt in a real terminal.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{ENDLESS_QUERY, Run, Sandbox, assert_has};

#[test]
fn a_script_runs_from_a_file_or_a_pipe_and_stops_at_its_first_error() {
    let sandbox = Sandbox::with_sample();
    let script = "\u{feff}-- a; b\r\n\\format csv\r\nselect ';' as a;\r\nselect\r\n 2 as b;\r\nselect nope;\r\nselect 3";
    sandbox.write("a.sql", script);
    sandbox.write("wide.sql", script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let piped = Run::of(sandbox.command(&["sql"]).stdin(File::open(sandbox.path("a.sql")).unwrap()));
    let from_file = |name| (sandbox.run(&["sql", "--file", name]), name);
    for (run, origin) in [(piped, "standard input"), from_file("a.sql"), from_file("wide.sql")] {
        assert_eq!((run.code, run.stdout.as_str()), (1, "a\n;\nb\n2\n"), "{}", run.stderr);
        assert_has(run.stderr, &format!("{origin}, line 6: "));
    }
    sandbox.write("loop.sql", "\\i loop.sql");
    assert_has(sandbox.fails(&["sql", "--file", "loop.sql"]), "scripts nest");
    assert_has(sandbox.fails(&["sql", "-f", "parquet", "select 1; select 2"]), "one result");
}

#[test]
fn a_check_fails_if_any_statement_has_rows_or_there_is_none() {
    let sandbox = Sandbox::with_sample();
    let check = |script| sandbox.run(&["sql", "--fail-if-rows", script]).code;
    assert_eq!(
        [check("select 1; select 1 where false"), check("select 1 where false;"), check(" ")],
        [3, 0, 1]
    );
}

#[test]
fn completions_need_no_lake() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(Sandbox::new().ok(&["completions", shell]), "fail-if-rows");
    }
}

/// `vulnlake sql` in a tmux server of its own, 80 columns wide.
struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    fn open(sandbox: &'a Sandbox) -> Self {
        let terminal = Self(sandbox);
        let shell = format!("'{}' sql; echo \"exit code $?\"; read line", env!("CARGO_BIN_EXE_vulnlake"));
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "200", &format!("trap : INT; {shell}")]);
        terminal.wait_for("vulnlake>");
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S", "tmux.socket"]).args(args).current_dir(self.0.path(""));
        tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.0.path(""));
        Run::of(tmux.env("SHELL", "/bin/sh")).stdout
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// tmux drops a `;` that ends an argument, so a space follows it.
    fn enter(&self, text: &str) {
        self.tmux(&["send-keys", &format!("{text} "), "Enter"]);
    }

    #[track_caller]
    fn wait_until(&self, wanted: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-J"]);
            if wanted(screen.trim_end()) {
                return screen;
            }
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "the screen stayed as:\n{}",
                screen.trim_end()
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        self.wait_until(|screen| screen.contains(text));
    }

    /// Waits for `text` and the next prompt, then returns the screen and clears it.
    #[track_caller]
    fn shows(&self, text: &str) -> String {
        let screen = self.wait_until(|screen| screen.contains(text) && screen.ends_with("vulnlake>"));
        self.press("C-l");
        self.wait_until(|screen| screen == "vulnlake>");
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_prompt_completes_describes_and_fits_the_terminal() {
    let sandbox = Sandbox::with_sample();
    let terminal = Terminal::open(&sandbox);
    terminal.tmux(&["send-keys", "select * from advisory_canon", "Tab", "Enter", "where is_ke", "Tab"]);
    terminal.enter(" and canonical_id = 'CVE-1970-0001';");
    let row = terminal.shows("1 row in ");
    assert_has(&row, "from advisory_canonical");
    assert!(
        row.lines().any(|line| line.contains("│ canonical_id ") && line.contains(" CVE-1970-0001 ")),
        "{row}"
    );
    terminal.enter("\\d advisory_canonical");
    let described = terminal.shows("Columns");
    assert!(
        described.lines().any(|line| line.contains("is_kev ") && line.contains(" boolean ")),
        "{described}"
    );
    terminal.enter("\\d");
    let listed = terminal.shows("dependabot_alert_projection");
    for screen in [row, described, listed] {
        assert!(screen.lines().all(|line| line.trim_end().chars().count() <= 80), "{screen}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_prompt_outlives_errors_and_ctrl_c_and_remembers() {
    let sandbox = Sandbox::with_sample();
    let terminal = Terminal::open(&sandbox);
    terminal.enter("select nope;");
    terminal.shows("error: ");
    for _ in 0..2 {
        terminal.enter(&format!("select 6 * 7; {ENDLESS_QUERY};"));
        terminal.wait_for("1 row in ");
        terminal.press("C-c");
        terminal.shows("Cancelled.");
    }
    terminal.tmux(&["send-keys", "select 'unfinished", "Enter", "C-c"]);
    terminal.shows("unfinished");

    sandbox.import(&[json!({ "id": "GO-1971-1", "modified": "1970-02-01T00:00:00Z", "affected": [] })]);
    terminal.enter("select canonical_id from advisory_canonical where canonical_id like '%1971%';");
    terminal.shows("GO-1971-1");
    terminal.press("C-d");
    terminal.wait_for("exit code 0");
    drop(terminal);

    // The server that was just told to stop may still hold its socket.
    let _ = std::fs::remove_file(sandbox.path("tmux.socket"));
    let terminal = Terminal::open(&sandbox);
    terminal.tmux(&["send-keys", "Up", "Enter"]);
    terminal.shows("GO-1971-1");
    terminal.enter("exit");
    terminal.wait_for("exit code 0");
}
