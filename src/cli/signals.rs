//! Ctrl-C and SIGTERM end a command at once, without its temporary files. The lake needs no care: what a
//! command has written is invisible until its commit.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SIG_DFL, SIGINT, SIGTERM, raise, signal};

use super::scratch;

static SPARED: AtomicUsize = AtomicUsize::new(0);

/// Leaves the next `count` presses of Ctrl-C to the command.
pub fn spare(count: usize) {
    SPARED.store(count, SeqCst);
}

/// Listens on a thread of its own, since a query can keep every other one busy.
pub fn watch() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let entered = runtime.enter();
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    drop(entered);
    let next = async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => return SIGTERM,
                _ = interrupt.recv() => {
                    if SPARED.load(SeqCst) == 0 {
                        return SIGINT;
                    }
                    SPARED.fetch_sub(1, SeqCst);
                }
            }
        }
    };
    std::thread::spawn(move || die_of(runtime.block_on(next)));
    Ok(())
}

/// A shell stops its loop or script only if the command died of the signal, whatever its exit code.
fn die_of(number: c_int) {
    // SAFETY: both functions are standard C, and take only numbers.
    unsafe { signal(number, SIG_DFL) };
    // The threads that now lose their files must not report that.
    let _silence = io::stderr().lock();
    scratch::remove();
    // SAFETY: as above.
    unsafe { raise(number) };
    // The first process of a container survives its own signals.
    std::process::exit(128 + number);
}
