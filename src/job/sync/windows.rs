//! Works through a part's windows so that one that fails blocks no other.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::attempt::{Attempt, Ending, is_permanent};
use super::outbox::Note;
use super::plan::{Span, Window};
use super::run::Run;

/// After this many failures in a row the newest windows are tried, and after as many more, none.
const PATIENCE: usize = 2;

/// A service that lists what changed between two times.
pub trait Dated {
    async fn fetch(&self, attempt: &Arc<Attempt>, window: Window) -> Result<(Ending, Vec<Note>)>;
}

impl Window {
    pub fn covered(self) -> Ending {
        Ending::Covered(Span { from: Some(self.new_from), to: self.end })
    }
}

/// Fetches the windows that hold a bad record, then the `planned` ones. Every failure is recorded;
/// one that would meet any other request too is also returned.
pub async fn walk(run: &Run<'_>, part: &str, planned: Vec<Window>, service: &impl Dated) -> Result<()> {
    let held = run.held_windows(part).into_iter();
    let mut queue: VecDeque<_> = held.chain(planned.into_iter().map(|window| (window, Vec::new()))).collect();
    run.step(format!("windows ({part})"), queue.len());
    let mut newest_believed = run.covered(part).into_iter().map(|span| span.to).max();
    let (mut empty, mut failures, mut is_newest_first, mut result) = (Vec::new(), 0, false, Ok(()));

    while let Some((window, replaces)) = if is_newest_first { queue.pop_back() } else { queue.pop_front() } {
        let attempt = run.window_attempt(part, window, replaces);
        match service.fetch(&attempt, window).await {
            Ok((Ending::Empty, _)) => empty.push((attempt, window)),
            Ok((ending, notes)) => {
                (failures, newest_believed) = (0, newest_believed.max(Some(window.end)));
                run.end(&attempt, ending, notes);
            }
            Err(error) => {
                run.end(&attempt, Ending::from(&error), Vec::new());
                failures += 1;
                if is_permanent(&error) {
                    result = Err(error);
                    break;
                }
            }
        }
        run.progress().inc(1);
        match (failures == PATIENCE, is_newest_first) {
            (true, false) => (failures, is_newest_first) = (0, true),
            (true, true) => break,
            (false, _) => {}
        }
    }
    if let (Some((first, _)), Some((last, _))) = (queue.front(), queue.back()) {
        let rest = run.window_attempt(part, Window { end: last.end, ..*first }, Vec::new());
        run.end(&rest, Ending::Failed("not tried, since other windows failed".into()), Vec::new());
    }

    // An empty answer is believed once a later window has records and the answer is the same again.
    for (attempt, window) in empty {
        if result.is_err() || newest_believed < Some(window.end) || window.end == run.now {
            run.end(&attempt, Ending::Empty, Vec::new());
            continue;
        }
        match service.fetch(&attempt, window).await {
            Ok((Ending::Empty, notes)) => run.end(&attempt, window.covered(), notes),
            Ok((ending, notes)) => run.end(&attempt, ending, notes),
            Err(error) => {
                run.end(&attempt, Ending::from(&error), Vec::new());
                result = Err(error);
            }
        }
    }
    result
}
