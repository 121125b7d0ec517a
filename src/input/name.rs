//! What a file's name suggests. Its content decides what it is.

/// A final `.gz` does not count.
pub(super) fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    name.rsplit_once('.')
        .is_some_and(|(_, own)| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

pub(super) fn is_json(name: &str) -> bool {
    has_extension(name, &["json"])
}

pub(super) fn is_json_lines(name: &str) -> bool {
    has_extension(name, &["ndjson", "jsonl"])
}

pub(super) fn is_workbook(name: &str) -> bool {
    has_extension(name, &["xlsx", "xlsm", "xls", "ods", "numbers"])
}

pub(super) fn is_hidden(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}
