//! Every public table runs and is described, and `docs/tables.md` says what the catalog does.

use std::fmt::Write;

use vulnlake::input::Input;
use vulnlake::query::output::type_name;
use vulnlake::query::{Session, catalog};

use crate::support::{MemoryLake, SAMPLE, block_on};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tables.md");
const REWRITE: &str = "VULNLAKE_WRITE_DOCS=1 cargo test --test suite catalog";

#[test]
fn every_public_column_is_described_in_the_docs() {
    let mut page = format!(
        "# Tables\n\nWhat [`vulnlake sql`](querying.md) can read. Times are UTC.\n\n\
         <!-- Written from the catalog by `{REWRITE}`. -->\n"
    );
    let (lake, mut undescribed) = (MemoryLake::new().0, Vec::new());
    block_on(async || {
        let session = Session::new(&lake, lake.head().await.unwrap()).unwrap();
        for name in catalog::public_names() {
            let about = catalog::describe(name).unwrap_or_else(|| panic!("{name} has no description"));
            write!(page, "\n## {name}\n\n{about}\n\n| Column | Type | Description |\n|---|---|---|\n")
                .unwrap();
            for field in session.sql(&format!("select * from {name}")).await.unwrap().schema().fields() {
                let about =
                    catalog::describe_column(name, field.name()).unwrap_or_default().replace('|', "\\|");
                undescribed.extend(about.is_empty().then(|| format!("{name}.{}", field.name())));
                writeln!(page, "| `{}` | {} | {about} |", field.name(), type_name(field.data_type()))
                    .unwrap();
            }
        }
    });
    assert_eq!(undescribed, [""; 0], "describe these in the headers of their views");
    if std::env::var_os("VULNLAKE_WRITE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let written = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(written.lines().eq(page.lines()), "docs/tables.md is out of date; run: {REWRITE}");
}

#[test]
fn every_public_table_runs() {
    let lake = MemoryLake::new();
    lake.read(vec![Input::path(SAMPLE)]).unwrap();
    for name in catalog::public_names() {
        lake.query(&format!("select * from {name}")).unwrap_or_else(|error| panic!("{name}: {error:#}"));
    }
}
