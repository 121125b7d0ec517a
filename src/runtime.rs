//! The threads on which jobs and queries run.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// DataFusion plans by recursion, and views nest deeply.
pub const STACK_BYTES: usize = 16 << 20;

/// Also sets up Rayon's threads, unless the program has already.
pub fn start() -> io::Result<Runtime> {
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()
}
