//! Snapshots of the upstream fields that each parser reads. A field counts as read if the parse of
//! a record in `fixtures/schema/SOURCE.json` changes without it.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;
use vulnlake::advisory::Source;
use vulnlake::job::sync::drift::Shape;

/// Each field that holds no object, as the pointer to its parent, its name and its path.
fn leaves(value: &Value, pointer: &str, path: &str, found: &mut Vec<(String, String, String)>) -> bool {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let own = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                if !leaves(field, &format!("{pointer}/{name}"), &own, found) {
                    found.push((pointer.into(), name.clone(), own));
                }
            }
            true
        }
        Value::Array(items) => {
            let visit =
                |(index, item)| leaves(item, &format!("{pointer}/{index}"), &format!("{path}[]"), found);
            items.iter().enumerate().map(visit).filter(|has_object| *has_object).count() > 0
        }
        _ => false,
    }
}

#[test]
fn parsers_read_the_pinned_fields_and_all_of_them_are_known() {
    for source in Source::ALL {
        let file =
            |ending| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/schema/{source}.{ending}"));
        let parse =
            |record: &Value| source.parse(&record.to_string()).map(|parsed| format!("{parsed:?}")).ok();
        let records: Vec<Value> = serde_json::from_slice(&std::fs::read(file("json")).unwrap()).unwrap();
        let mut read = BTreeSet::new();
        for record in records {
            assert_eq!(Shape::of(source).surprises(&record), BTreeSet::new());
            let (whole, mut fields) = (parse(&record).unwrap(), Vec::new());
            leaves(&record, "", "", &mut fields);
            for (parent, name, path) in fields {
                let mut without = record.clone();
                without.pointer_mut(&parent).unwrap().as_object_mut().unwrap().remove(&name);
                read.extend((parse(&without).as_ref() != Some(&whole)).then_some(path));
            }
        }
        let (read, pinned) = (read.iter().join("\n"), std::fs::read_to_string(file("fields.txt")).unwrap());
        assert!(read.lines().eq(pinned.lines()), "the {source} parser now reads:\n{read}");
    }
}
