//! Postgres's text form of an array, `{a,"b c",NULL}`. DataFusion would take it for one item, and
//! pgwire's reader loses escapes and takes `""` for NULL.

use anyhow::Result;

use super::error::Code;

pub fn items(text: &str) -> Result<Vec<Option<String>>> {
    parse(text)
        .ok_or_else(|| Code::InvalidValue.error("write an array as {a,\"b c\",NULL}, with one dimension"))
}

fn parse(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        if let Some(quoted) = rest.strip_prefix('"') {
            let (mut item, mut chars) = (String::new(), quoted.chars());
            loop {
                match chars.next()? {
                    '"' => break,
                    '\\' => item.push(chars.next()?),
                    other => item.push(other),
                }
            }
            items.push(Some(item));
            rest = chars.as_str().trim_start();
        } else {
            let (item, after) = rest.split_at(rest.find([',', '"', '\\', '{', '}']).unwrap_or(rest.len()));
            let item = Some(item.trim_end()).filter(|item| !item.is_empty())?;
            items.push((!item.eq_ignore_ascii_case("null")).then(|| item.into()));
            rest = after;
        }
    }
    Some(items)
}
