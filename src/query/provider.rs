//! One stored table at one commit, as DataFusion scans it.
//!
//! Files come from the log and never from a listing, so a lost file is an error and not fewer rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Int64Type, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{
    ColumnStatistics, Constraint, Constraints, DFSchema, Result, ScalarValue, Statistics, exec_err,
};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan, ScalarUDF, TableType};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{Expr, col, lit};
use itertools::Itertools;
use tokio::sync::OnceCell;

use super::KeySet;
use crate::lake::{Bounds, DataFile, FOOTER_BYTES, LAKE_COMMIT, Snapshot, Table, Tails, VERSION};

/// The URL under which a session knows its lake, which is the only store it can reach.
pub const LAKE_URL: &str = "lake://main";

/// How many files of one table are asked for at once, where requests are slow.
const REMOTE_FILES: usize = 16;

/// The row versions that have ended, read once for all the tables that share them.
#[derive(Debug)]
pub struct Retracted {
    sorted: Vec<i64>,
    holds: ScalarUDF,
}

#[derive(Debug)]
pub struct StoredTable {
    table: &'static Table,
    snapshot: Arc<Snapshot>,
    schema: SchemaRef,
    constraints: Constraints,
    /// `None` reads past row versions too.
    retracted: Option<Arc<OnceCell<Retracted>>>,
}

impl StoredTable {
    pub fn current(
        table: &'static Table,
        snapshot: Arc<Snapshot>,
        retracted: Arc<OnceCell<Retracted>>,
    ) -> Self {
        Self { retracted: Some(retracted), ..Self::new(table, snapshot, |_| true) }
    }

    pub fn all_versions(table: &'static Table, snapshot: Arc<Snapshot>) -> Self {
        // Past rows repeat every key but their version.
        Self::new(table, snapshot, |column| column == VERSION)
    }

    fn new(table: &'static Table, snapshot: Arc<Snapshot>, is_key: impl Fn(&str) -> bool) -> Self {
        let schema = table.read_schema();
        let keys = table
            .unique
            .iter()
            .filter(|column| is_key(column))
            .filter_map(|column| schema.index_of(column).ok());
        let constraints =
            Constraints::new_unverified(keys.map(|key| Constraint::PrimaryKey(vec![key])).collect());
        Self { table, snapshot, schema, constraints, retracted: None }
    }

    /// The table that lost a file which this one needs at this commit.
    fn gap(&self) -> Option<&'static Table> {
        [self.table].into_iter().chain(self.table.retractions).find(|table| self.snapshot.has_gap(table))
    }

    async fn retracted(&self, state: &dyn Session) -> Result<Option<&Retracted>> {
        let (Some(cell), Some(retractions)) = (&self.retracted, self.table.retractions) else {
            return Ok(None);
        };
        // Asked for each time, so that a transaction learns that it depends on them.
        let has_any = self.snapshot.current_files(retractions).next().is_some()
            || (self.snapshot.is_past && self.snapshot.files(retractions).next().is_some());
        let read = async || {
            // Files of past rows are merged apart from their retractions, so the past needs them all.
            let versions = match self.snapshot.is_past {
                true => Self::all_versions(retractions, self.snapshot.clone()),
                false => Self::current(retractions, self.snapshot.clone(), Arc::default()),
            };
            let batches =
                collect(versions.scan(state, Some(&vec![0]), &[], None).await?, state.task_ctx()).await?;
            let versions =
                batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
            let sorted: Vec<i64> = versions.copied().sorted_unstable().collect();
            Ok(Retracted { holds: KeySet::of_ints(sorted.iter().copied()).into_function(), sorted })
        };
        if has_any { cell.get_or_try_init(read).await.map(Some) } else { Ok(None) }
    }

    /// Scans files that either all store `lake_commit`, or all take it from the log.
    async fn scan_files(
        &self,
        state: &dyn Session,
        files: &[&DataFile],
        stores_commit: bool,
        columns: &[usize],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let stored = self.schema.fields().len() - usize::from(!stores_commit);
        let file_schema = Arc::new(self.schema.project(&(0..stored).collect_vec())?);
        let parts = files.iter().map(|file| {
            let commit = (!stores_commit).then(|| ScalarValue::from(file.commit.cast_signed()));
            PartitionedFile::new(file.path.clone(), file.size)
                .with_partition_values(commit.into_iter().collect())
                .with_statistics(Arc::new(file_statistics(file, &file_schema)))
        });
        let mut readers = state.config().target_partitions();
        if readers > 1 && state.config().get_extension::<Tails>().is_some() {
            readers = readers.max(REMOTE_FILES);
        }
        let groups = FileGroup::new(parts.collect()).split_files(readers);
        let from_log = self.schema.fields()[stored..].to_vec();
        let format = ParquetFormat::new()
            .with_options(state.table_options().parquet.clone())
            .with_metadata_size_hint(Some(FOOTER_BYTES as usize));
        let source =
            format.file_source(TableSchema::builder(file_schema).with_table_partition_cols(from_log).build());
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::parse(LAKE_URL)?, source)
            .with_file_groups(groups)
            .with_statistics(estimate(files, &self.schema, columns))
            .with_projection_indices(Some(columns.to_vec()))?
            .with_limit(limit);
        format.create_physical_plan(state, config.build()).await
    }
}

/// How many ended versions lie within the file's bounds, and how many versions fit there.
pub fn overlap(sorted: &[i64], file: &DataFile) -> (u64, u64) {
    let (least, greatest) = file.int_bounds(VERSION).unwrap_or((0, i64::MAX));
    let ended = sorted.partition_point(|v| *v <= greatest) - sorted.partition_point(|v| *v < least);
    (ended as u64, greatest.abs_diff(least) + 1)
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.constraints)
    }

    /// A table with no rows says so while the query is still logical, which drops the joins and unions on it.
    fn get_logical_plan(&self) -> Option<Cow<'_, LogicalPlan>> {
        // Asking for the files makes a transaction depend on the table, so that comes last.
        let is_empty = self.gap().is_none()
            && self.snapshot.changed_at(self.table.name) == 0
            && self.snapshot.files(self.table).next().is_none();
        let schema = is_empty.then(|| DFSchema::try_from(self.schema.clone()))?.ok()?.into();
        Some(Cow::Owned(LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema })))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(table) = self.gap() {
            let (name, mended) = (table.name, self.snapshot.lost_at(table));
            return exec_err!(
                "a file of {name} was lost, so it cannot be read as of this commit; it can from commit {mended} on"
            );
        }
        let mut columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let wanted = columns.len();
        let mut files: Vec<&DataFile> = match self.retracted {
            Some(_) => self.snapshot.current_files(self.table).map(AsRef::as_ref).collect(),
            None => self.snapshot.files(self.table).map(AsRef::as_ref).collect(),
        };
        if let Some(tails) = state.config().get_extension::<Tails>() {
            files.iter().rev().take(4 * REMOTE_FILES).for_each(|file| tails.fetch(file));
        }
        let mut conditions = Vec::new();
        if let Some(retracted) = self.retracted(state).await? {
            files.retain(|file| matches!(overlap(&retracted.sorted, file), (ended, room) if ended < room));
            if files.iter().any(|file| overlap(&retracted.sorted, file).0 > 0) {
                conditions.push((VERSION, !retracted.holds.call(vec![col(VERSION)])));
            }
        }
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(Arc::new(self.schema.project(&columns)?))));
        }
        if files.iter().any(|file| file.last_commit() > self.snapshot.number) {
            conditions.push((LAKE_COMMIT, col(LAKE_COMMIT).lt_eq(lit(self.snapshot.number.cast_signed()))));
        }
        for (column, _) in &conditions {
            let index = self.schema.index_of(column)?;
            columns.extend((!columns.contains(&index)).then_some(index));
        }

        let needs_commit = columns.contains(&self.schema.index_of(LAKE_COMMIT)?);
        let (merged, plain): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| needs_commit && file.merged.is_some());
        let mut scans = Vec::new();
        for (files, stores_commit) in [(merged, true), (plain, false)] {
            if !files.is_empty() {
                let limit = limit.filter(|_| conditions.is_empty());
                scans.push(self.scan_files(state, &files, stores_commit, &columns, limit).await?);
            }
        }
        let scan = UnionExec::try_new(scans)?;
        let Some(condition) = conditions.into_iter().map(|(_, condition)| condition).reduce(Expr::and) else {
            return Ok(scan);
        };
        let condition = state.create_physical_expr(condition, &DFSchema::try_from(scan.schema())?)?;
        let filter = FilterExecBuilder::new(condition, scan).with_default_selectivity(100);
        Ok(Arc::new(filter.apply_projection(Some((0..wanted).collect()))?.build()?))
    }
}

/// The bounds by which a scan skips a file without opening it.
fn file_statistics(file: &DataFile, schema: &SchemaRef) -> Statistics {
    let mut statistics = Statistics::new_unknown(schema);
    for (field, column) in schema.fields().iter().zip(&mut statistics.column_statistics) {
        let (least, greatest) = match file.bounds.get(field.name()) {
            Some(Bounds::Int(least, greatest)) => (ScalarValue::from(*least), ScalarValue::from(*greatest)),
            Some(Bounds::Text(least, greatest)) => (least.as_str().into(), greatest.as_str().into()),
            None => continue,
        };
        let typed =
            |value: ScalarValue| value.cast_to(field.data_type()).map_or(Precision::Absent, Precision::Exact);
        (column.min_value, column.max_value) = (typed(least), typed(greatest));
    }
    statistics
}

/// Sizes for the planner. They are marked inexact so that even a count opens the files.
fn estimate(files: &[&DataFile], schema: &SchemaRef, columns: &[usize]) -> Statistics {
    let rows: u64 = files.iter().map(|file| file.rows).sum();
    let bytes = schema.fields().iter().map(|field| {
        let known: u64 = files.iter().filter_map(|file| file.column_bytes.get(field.name())).sum();
        known.max(rows * 8) as usize
    });
    let bytes = bytes.collect_vec();
    Statistics {
        num_rows: Precision::Inexact(rows as usize),
        // DataFusion keeps this figure through a projection of text, so it counts only what is read.
        total_byte_size: Precision::Inexact(columns.iter().map(|column| bytes[*column]).sum()),
        column_statistics: bytes
            .into_iter()
            .map(|bytes| ColumnStatistics::new_unknown().with_byte_size(Precision::Inexact(bytes)))
            .collect(),
    }
}
