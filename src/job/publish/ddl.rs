//! `CREATE TABLE` statements that point Athena or Trino at the published files.

use anyhow::Result;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{FOLDER, PublishConfig, plain};
use crate::lake::Lake;
use crate::query::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    Athena,
    Trino,
}

impl Engine {
    fn type_name(self, data_type: &DataType) -> String {
        let is_athena = self == Self::Athena;
        let either = |athena: &str, trino: &str| if is_athena { athena.into() } else { trino.into() };
        match data_type {
            DataType::Boolean => "boolean".into(),
            DataType::Int64 => "bigint".into(),
            DataType::Float64 => "double".into(),
            DataType::Date32 => "date".into(),
            DataType::Timestamp(..) => "timestamp".into(),
            DataType::Binary => either("binary", "varbinary"),
            DataType::List(item) => {
                let item = self.type_name(item.data_type());
                either(&format!("array<{item}>"), &format!("array({item})"))
            }
            DataType::Struct(fields) => {
                let between = if is_athena { ":" } else { " " };
                let fields = fields
                    .iter()
                    .map(|field| self.quoted(field.name()) + between + &self.type_name(field.data_type()));
                let fields = fields.format(", ").to_string();
                either(&format!("struct<{fields}>"), &format!("row({fields})"))
            }
            _ => either("string", "varchar"),
        }
    }

    fn quoted(self, name: &str) -> String {
        if self == Self::Athena { format!("`{name}`") } else { format!("\"{name}\"") }
    }
}

/// One statement a published table. It reads nothing, so the lake need not exist yet.
pub async fn ddl(lake: &Lake, config: &PublishConfig, engine: Engine) -> Result<String> {
    let root = match lake.location().split_once("://") {
        Some((_, place)) => format!("s3://{}", place.trim_end_matches('/')),
        None => format!("file://{}", std::path::absolute(lake.location())?.components().as_path().display()),
    };
    let (session, mut statements) = (Session::new(lake, Default::default())?, Vec::new());
    for name in config.names()? {
        let (_, schema) = plain::queries(&session, name).await?;
        let columns = schema.fields().iter();
        let columns = columns.map(|field| {
            format!("  {} {}", engine.quoted(field.name()), engine.type_name(field.data_type()))
        });
        let (table, columns, place) =
            (engine.quoted(name), columns.format(",\n"), format!("{root}/{FOLDER}/{name}/"));
        statements.push(match engine {
            Engine::Athena => format!(
                "CREATE EXTERNAL TABLE IF NOT EXISTS {table} (\n{columns}\n)\nSTORED AS PARQUET\nLOCATION '{}';\n",
                place.replace('\\', "\\\\").replace('\'', "\\'")
            ),
            Engine::Trino => format!(
                "CREATE TABLE IF NOT EXISTS {table} (\n{columns}\n)\nWITH (format = 'PARQUET', external_location = '{}');\n",
                place.replace('\'', "''")
            ),
        });
    }
    Ok(statements.join("\n"))
}
