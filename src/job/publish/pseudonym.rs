//! Keyed pseudonyms for what names the user's repositories and files, chosen by column name.
//! One text has one pseudonym in every column and table, so joins and counts still work.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch, StringArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const KEY_VARIABLE: &str = "VULNLAKE_PSEUDONYM_KEY";
/// A shorter key could be guessed from one known name.
const LEAST_KEY_BYTES: usize = 16;
const PSEUDONYM_BYTES: usize = 10;

/// A text column is hidden if one of these is a word of its name. The first are names; the rest
/// are links and free text, which may quote one.
const HIDDEN_WORDS: &[&str] = &[
    "repository",
    "repositories",
    "project",
    "projects",
    "manifest",
    "path",
    "paths",
    "file",
    "pattern",
    "url",
    "link",
    "error",
    "detail",
    "comment",
    "note",
    "title",
    "statement",
];

/// Free text, where other columns with the word `reason` hold fixed words.
const HIDDEN_COLUMNS: &[&str] = &["stated_reason", "suppressed_reason"];

/// Members of nested columns bear the names that their standard gives, so they are listed one by one.
const HIDDEN_MEMBERS: &[&str] =
    &["resources.name", "finding_info.src_url", "vulnerabilities.affected_packages.path"];

fn is_hidden(path: &str) -> bool {
    match path.contains('.') {
        true => HIDDEN_MEMBERS.contains(&path),
        false => HIDDEN_COLUMNS.contains(&path) || path.split('_').any(|word| HIDDEN_WORDS.contains(&word)),
    }
}

#[derive(Clone)]
pub struct Pseudonyms(Hmac<Sha256>);

/// Columns with one of these words mix public values, such as `PyPI` or `SEC-12`, with names such as
/// `acme/web`. A value of theirs is hidden if it has a slash.
const MIXED_WORDS: &[&str] = &["part", "place", "hook", "target", "ticket", "reason", "subject"];

impl Pseudonyms {
    pub fn from_env() -> Result<Self> {
        let key = std::env::var(KEY_VARIABLE).ok().filter(|key| key.len() >= LEAST_KEY_BYTES);
        let key = key.with_context(|| {
            format!("[publish] pseudonyms is on, so {KEY_VARIABLE} must hold a secret of at least {LEAST_KEY_BYTES} characters")
        })?;
        Ok(Self(Hmac::new_from_slice(key.as_bytes())?))
    }

    pub fn of(&self, text: &str) -> String {
        let code = self.0.clone().chain_update(text).finalize().into_bytes();
        format!("p-{}", hex::encode(&code[..PSEUDONYM_BYTES]))
    }

    /// The batch with its private columns replaced, in the same schema.
    pub fn hide(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, column)| self.replaced(field.name(), column));
        self.hide_mixed(&RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
    }

    fn hide_mixed(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (schema, mut columns, _) = batch.clone().into_parts();
        for (field, column) in schema.fields().iter().zip(&mut columns) {
            if field.data_type().is_string()
                && field.name().split('_').any(|word| MIXED_WORDS.contains(&word))
            {
                let hide = |text: &str| if text.contains('/') { self.of(text) } else { text.into() };
                let hidden: StringArray = cast(column, &DataType::Utf8)?
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.map(hide))
                    .collect();
                *column = cast(&hidden, field.data_type())?;
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    fn replaced(&self, path: &str, column: &ArrayRef) -> Result<ArrayRef> {
        Ok(match column.data_type() {
            DataType::List(_) => {
                let (item, offsets, values, nulls) = column.as_list::<i32>().clone().into_parts();
                Arc::new(ListArray::try_new(item, offsets, self.replaced(path, &values)?, nulls)?)
            }
            DataType::Struct(_) => {
                let (fields, members, nulls) = column.as_struct().clone().into_parts();
                let members = fields
                    .iter()
                    .zip(&members)
                    .map(|(field, member)| self.replaced(&format!("{path}.{}", field.name()), member));
                let members = members.collect::<Result<_>>()?;
                Arc::new(StructArray::try_new(fields, members, nulls)?)
            }
            text if text.is_string() && is_hidden(path) => {
                let texts = cast(column, &DataType::Utf8)?;
                let hidden: StringArray =
                    texts.as_string::<i32>().iter().map(|text| Some(self.of(text?))).collect();
                cast(&hidden, text)?
            }
            _ => column.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixed_column_keeps_only_what_names_no_repository() {
        let pseudonyms = Pseudonyms(Hmac::new_from_slice(b"key").unwrap());
        let column: ArrayRef = Arc::new(StringArray::from(vec![Some("PyPI"), Some("acme/web"), None]));
        let hidden = pseudonyms.hide(&RecordBatch::try_from_iter([("part", column)]).unwrap()).unwrap();
        let values: Vec<_> = hidden["part"].as_string::<i32>().iter().collect();
        assert_eq!(values, [Some("PyPI"), Some(&pseudonyms.of("acme/web")), None]);
    }
}
