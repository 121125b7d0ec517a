//! Bodies that wait in temporary files, and what a client must know of one before handing it on.

use std::fs::File;
use std::io::BufReader;

use zip::ZipArchive;

use super::{HttpError, Reply};

/// Runs slow work on a download away from the threads that serve sockets. Its error makes the reply
/// `Unusable`, so the file is fetched again.
pub(super) async fn examine<T: Send + 'static>(
    reply: &Reply,
    work: impl FnOnce(BufReader<File>) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, HttpError> {
    let path = reply.file.as_ref().ok_or_else(|| reply.refusal())?.to_path_buf();
    let task =
        tokio::task::spawn_blocking(move || work(BufReader::with_capacity(1 << 16, File::open(path)?)));
    task.await.map_err(anyhow::Error::from).flatten().map_err(|error| reply.unusable(format!("{error:#}")))
}

/// The ids of a zip's `{id}.json` entries, in whatever folder.
pub(super) fn record_ids(file: BufReader<File>) -> anyhow::Result<Vec<String>> {
    let archive = ZipArchive::new(file)?;
    let mut ids = Vec::with_capacity(archive.len());
    for name in archive.file_names() {
        ids.extend(name?.rsplit('/').next().and_then(|name| name.strip_suffix(".json")).map(str::to_owned));
    }
    Ok(ids)
}
