//! How a stored table is declared.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::row::Row;
use crate::row;

/// The column that every stored table gains when read: the commit that added the row.
pub const LAKE_COMMIT: &str = "lake_commit";
/// The column by which a [`Retraction`] names rows.
pub const VERSION: &str = "version";

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub description: &'static str,
    /// The top folder, such as `advisory`. Access rules can differ by area.
    pub area: &'static str,
    pub role: Role,
    pub columns: fn() -> Vec<Column>,
    /// The columns by which merged files are sorted. Without any, they keep log order.
    pub order: &'static [&'static str],
    /// Where this table's row versions are ended. Tables may share one, and then share versions.
    pub retractions: Option<&'static Table>,
    /// Columns that each differ in every current row, which lets the planner drop unused joins.
    pub unique: &'static [&'static str],
    /// Whether users see it under its own name, and not only through views.
    pub is_public: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What happened. Partitioned by date.
    Evidence,
    /// Computed from evidence.
    Derived,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub field: Field,
    pub description: &'static str,
    pub encoding: Encoding,
    /// The fields of a column that is a list of rows.
    pub children: Vec<Column>,
}

/// What a column is like, which decides how Parquet stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// Compressed, with no dictionary or statistics: short text and most numbers.
    #[default]
    Plain,
    /// Long text, such as prose or JSON, in a column that is not nested.
    Document,
    /// Few distinct values: a dictionary.
    Category,
    /// Looked up by value: statistics for each page, and bounds in the log.
    Key,
    /// A key that many rows share: a dictionary too, which is quicker to search than compressed values.
    SharedKey,
    /// A key of integers or times that mostly rise, stored as differences.
    Serial,
    /// Text that often starts like the value before it, stored as the difference.
    Prefixed,
    /// Hashes, which no compressor can shrink.
    Random,
}

row! {
    pub struct Retraction {
        /// The row version that is no longer current.
        version: i64 => Serial,
    }
}

/// The first of a run of row versions, for one writer to number upwards from. A writer cannot
/// know its commit, so the run starts at random in a space where overlap is negligible.
pub fn new_versions() -> i64 {
    rand::random_range(0..i64::MAX - (1 << 40))
}

pub(super) fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()))
}

impl Table {
    pub const fn new<R: Row>(
        area: &'static str,
        role: Role,
        name: &'static str,
        description: &'static str,
    ) -> Self {
        Self {
            name,
            description,
            area,
            role,
            columns: R::columns,
            order: &[],
            retractions: None,
            unique: &[],
            is_public: false,
        }
    }

    pub const fn of_retractions(area: &'static str, name: &'static str) -> Self {
        Self::new::<Retraction>(area, Role::Derived, name, "Row versions that have ended.")
            .ordered_by(&[VERSION])
    }

    pub const fn ordered_by(self, order: &'static [&'static str]) -> Self {
        Self { order, ..self }
    }

    /// A row is current until `retractions` names its `version` column.
    pub const fn retracted_by(self, retractions: &'static Table) -> Self {
        Self { retractions: Some(retractions), ..self }
    }

    pub const fn unique_on(self, unique: &'static [&'static str]) -> Self {
        Self { unique, ..self }
    }

    pub const fn public(self) -> Self {
        Self { is_public: true, ..self }
    }

    /// The declared columns and [`LAKE_COMMIT`].
    pub fn columns_with_commit(&self) -> Vec<Column> {
        let mut columns = (self.columns)();
        columns.push(Column::of::<i64>(LAKE_COMMIT, "The commit that added this row.", Encoding::Serial));
        columns
    }

    /// The columns of a merged file.
    pub fn merged_schema(&self) -> SchemaRef {
        schema_of(&self.columns_with_commit())
    }

    /// The columns as queries see them. Text is read as views into Parquet's pages.
    pub fn read_schema(&self) -> SchemaRef {
        let fields = self.columns_with_commit().into_iter().map(|column| match column.field.data_type() {
            DataType::Utf8 => column.field.with_data_type(DataType::Utf8View),
            _ => column.field,
        });
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// SQL for the current rows, without the columns that say when they were stored.
    pub fn select_content(&self) -> String {
        format!("select * exclude ({VERSION}, {LAKE_COMMIT}) from stored.{}", self.name)
    }

    pub fn folder(&self) -> String {
        let role = if self.role == Role::Evidence { "evidence" } else { "tables" };
        format!("{}/{role}/{}", self.area, self.name)
    }
}
