//! How each command gets its memory from the system.

use super::Command;

pub fn tune_for(command: &Command) {
    // A job or a query soon needs freed memory again, and the kernel would clear each page anew.
    // A receiver would hold the peak of every background task at once.
    let is_receiver = matches!(command, Command::Serve(args) if args.postgres.is_none());
    let kept_milliseconds = if is_receiver { 0 } else { 1000 };
    // SAFETY: it only stores a number, and no other thread has started yet.
    unsafe { mimalloc::sys::mi_option_set_default(mimalloc::sys::mi_option_purge_delay, kept_milliseconds) };

    // Huge pages save a short query its page faults. These jobs use the same memory over and over, so they
    // save little, and a virtual machine's host is slow to hand out a huge page that has been idle.
    #[cfg(target_os = "linux")]
    if matches!(
        command,
        Command::Import(_)
            | Command::Sync(_)
            | Command::Compact(_)
            | Command::Publish(_)
            | Command::Reprocess(_)
            | Command::Verify(_)
    ) {
        let [on, unused]: [libc::c_ulong; 2] = [1, 0];
        // SAFETY: this request takes only numbers. If it fails, nothing changes.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    }
}
