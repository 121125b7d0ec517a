//! Embeds every SQL file under `queries/`, so that adding a view means adding a file.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=queries");
    let mut list = String::from("&[\n");
    for (folder, is_public) in [("queries", true), ("queries/steps", false)] {
        let mut names: Vec<_> =
            fs::read_dir(folder)?.flatten().flat_map(|file| file.file_name().into_string()).collect();
        names.sort();
        for name in names.iter().filter_map(|name| name.strip_suffix(".sql")) {
            let sql = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{folder}/{name}.sql"))"#);
            writeln!(list, "View {{ name: {name:?}, is_public: {is_public}, sql: {sql} }},")?;
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("views.rs"), list + "]")?;
    Ok(())
}
