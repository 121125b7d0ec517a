//! The library on a lake in memory, which is quicker than the binary.

use std::sync::{Arc, LazyLock};
use std::thread;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use object_store::memory::InMemory;
use serde_json::Value;
use tokio::runtime::Runtime;
use vulnlake::input::Input;
use vulnlake::job::import::{Report, import};
use vulnlake::lake::{Lake, Snapshot};
use vulnlake::query::Session;
use vulnlake::runtime::{self, STACK_BYTES};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| runtime::start().unwrap());

pub fn block_on<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let running = builder.spawn_scoped(scope, || RUNTIME.block_on(work())).unwrap();
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[derive(Clone)]
pub struct MemoryLake(pub Lake);

impl MemoryLake {
    pub fn new() -> Self {
        Self(Lake::on(Arc::new(InMemory::new()), "memory"))
    }

    pub fn read(&self, inputs: Vec<Input>) -> anyhow::Result<Report> {
        block_on(async || import(&self.0, inputs, Arc::default()).await)
    }

    #[track_caller]
    pub fn import(&self, documents: &[Value]) -> Report {
        self.read(vec![Input::bytes("input.ndjson", super::lines(documents))]).unwrap()
    }

    /// A query's rows, with their cells joined by blanks.
    pub fn query(&self, sql: &str) -> anyhow::Result<Vec<String>> {
        self.query_in(sql, |head| Session::new(&self.0, head))
    }

    pub fn query_in(
        &self,
        sql: &str,
        session: impl FnOnce(Arc<Snapshot>) -> anyhow::Result<Session> + Send,
    ) -> anyhow::Result<Vec<String>> {
        let batches = block_on(async || session(self.0.head().await?)?.batches(sql, &[]).await)?;
        let options = FormatOptions::default().with_null("NULL");
        let mut rows = Vec::new();
        for batch in batches {
            let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>();
            rows.extend((0..batch.num_rows()).map(|row| cells(row).join(" ")));
        }
        Ok(rows)
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.query(sql).unwrap()
    }
}
