//! `vulnlake sync` as users run it.

mod catalogs;
mod command;
mod cvelist;
mod ghsa;
mod nvd;
mod osv;
mod simulation;

use vulnlake::time::{self, Time};

use super::mock::Seen;
use super::services::{Record, Records, Services, World};
use crate::support::{Run, Sandbox};

/// A lake whose every source is a mock.
type Rig = super::rig::Rig<World>;

impl Rig {
    fn new(config: &str) -> Self {
        Self::in_sandbox(Sandbox::new(), config)
    }

    fn in_sandbox(sandbox: Sandbox, config: &str) -> Self {
        // Killed runs leave their downloads behind.
        let downloads = sandbox.path("");
        let rig = Self {
            services: Services::start(),
            sandbox: sandbox.with_env("TMPDIR", downloads.to_str().unwrap()),
        };
        rig.configure(config);
        rig
    }

    fn configure(&self, config: &str) {
        self.write("vulnlake.toml", self.services.config(config));
    }

    #[track_caller]
    fn sync(&self, words: &str, code: i32) -> (Run, Vec<Seen>) {
        self.call(&format!("sync {words}"), code)
    }

    fn watermark(&self, source: &str) -> Option<Time> {
        let rows =
            self.rows(&format!("select last_successful_window_end from watermark where source = '{source}'"));
        rows.first().map(|text| time::parse(text).unwrap())
    }

    /// Each current record as `ID VERSION`, followed by its status unless it is active.
    fn records(&self) -> Vec<String> {
        self.rows(
            "select concat_ws(' ', source_id, description, nullif(status, 'active'))
             from advisory_record order by source_id, source",
        )
    }

    fn revision_count(&self) -> usize {
        self.rows("select count(*) from advisory_source_record")[0].parse().unwrap()
    }
}

fn add<'a>(records: &'a mut Records, id: &str, part: &'static str, stamp: Time) -> &'a mut Record {
    records.entry(id.into()).or_insert(Record::new(part, stamp))
}

fn edit<'a>(records: &'a mut Records, id: &str, stamp: Time) -> &'a mut Record {
    records.get_mut(id).unwrap().edit(stamp)
}

/// The paths asked for that end in `suffix`, sorted.
fn paths(seen: &[Seen], suffix: &str) -> Vec<String> {
    let mut paths: Vec<_> =
        seen.iter().map(Seen::path).filter(|path| path.ends_with(suffix)).map(Into::into).collect();
    paths.sort();
    paths
}
