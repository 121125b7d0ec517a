//! Every example of SQL and of configuration in the README and under `docs/` works.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use vulnlake::job::config::Config;
use vulnlake::lake::Lake;

use crate::support::{MemoryLake, Sandbox};

/// The text of each block of a language, with the page that it is on.
fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = walkdir::WalkDir::new(root.join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let mut found = Vec::new();
    for page in
        pages.filter(|path| path.extension().is_some_and(|end| end == "md")).chain([root.join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let mut lines = text.lines();
        while lines.any(|line| line.trim().strip_prefix("```") == Some(language)) {
            found.push((page.clone(), lines.by_ref().take_while(|line| line.trim() != "```").join("\n")));
        }
    }
    found
}

/// A block whose first line names another engine, as `-- DuckDB` does, is not ours to run.
#[test]
fn every_sql_example_runs_and_the_cookbook_finds_something() {
    let sandbox = Sandbox::with_sample_project();
    let lake = MemoryLake(Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap());
    let mut recipes = 0;
    for (page, block) in blocks("sql").iter().filter(|(_, block)| !block.starts_with("-- DuckDB")) {
        for sql in block.split(";\n").filter(|sql| !sql.trim().is_empty()) {
            lake.query(sql).unwrap_or_else(|error| panic!("{}: {error:#}\n{sql}", page.display()));
        }
        if page.ends_with("cookbook.md") {
            assert!(!lake.rows(block).is_empty(), "no rows:\n{block}");
            recipes += 1;
        }
    }
    assert!(recipes >= 12);
}

#[test]
fn every_toml_example_is_a_config_or_an_ignore_list() {
    let (sandbox, blocks) = (Sandbox::with_sample(), blocks("toml"));
    assert!(!blocks.is_empty());
    for (page, block) in blocks {
        sandbox.write("example.toml", &block);
        if block.contains("[[ignore]]") {
            sandbox.ok(&["inventory", "suppress", "example.toml", "--all-projects"]);
        } else if let Err(error) = Config::load(Some(&sandbox.path("example.toml"))) {
            panic!("{}: {error:#}\n{block}", page.display());
        }
    }
}
