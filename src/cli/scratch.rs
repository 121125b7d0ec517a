//! One private folder for all the temporary files of a process: downloads, spills and rehearsals. It goes
//! when the command ends, however it does. That of a killed process is removed by a later one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

const PREFIX: &str = "vulnlake-scratch-";
/// A folder is locked just after it is made.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);
/// Other threads may still be adding files.
const REMOVAL_ATTEMPTS: usize = 10;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

#[must_use]
pub struct Scratch {
    /// It tells other processes, and systemd's cleaner, that the folder is in use.
    _lock: Option<File>,
}

impl Scratch {
    /// None if the temporary folder cannot be written, which matters only to what then tries to.
    pub fn open() -> Option<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir().ok()?.keep();
        let scratch = Self { _lock: lock(&folder) };
        let _ = tempfile::env::override_temp_dir(FOLDER.get_or_init(|| folder));
        std::thread::spawn(remove_abandoned);
        Some(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove();
    }
}

pub fn remove() {
    let Some(folder) = FOLDER.get() else { return };
    for _ in (0..REMOVAL_ATTEMPTS).take_while(|_| folder.exists()) {
        let _ = fs::remove_dir_all(folder);
    }
}

fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}

fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let age = || entry.metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()?.elapsed().ok();
        if age() > Some(TIME_TO_LOCK) && lock(&entry.path()).is_some() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
