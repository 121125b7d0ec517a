//! From files to tables.

mod command;
mod division;
mod forms;
mod limits;

use vulnlake::input::{Chunk, Input, walk};

/// What the input layer makes of one file, with no lake.
pub fn chunks(name: &str, bytes: impl Into<Vec<u8>>) -> anyhow::Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    walk(&[Input::bytes(name, bytes.into())], &mut |work| {
        chunks.extend(work.open()?);
        Ok(())
    })?;
    Ok(chunks)
}

/// The text of each document of a file that must be readable.
#[track_caller]
fn texts(name: &str, bytes: impl Into<Vec<u8>>) -> Vec<String> {
    let chunks = chunks(name, bytes).unwrap();
    let texts = chunks.iter().flat_map(|chunk| chunk.documents.iter().map(|document| chunk.text(document)));
    texts.map(|text| String::from_utf8_lossy(text).into()).collect()
}

#[track_caller]
fn refusal(name: &str, bytes: impl Into<Vec<u8>>) -> String {
    match chunks(name, bytes) {
        Ok(chunks) => panic!("{name} was read, in {} chunks", chunks.len()),
        Err(error) => format!("{error:#}"),
    }
}
