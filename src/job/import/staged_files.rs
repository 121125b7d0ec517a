//! Staged files are written before it is certain that the lake lacks their rows. This takes out
//! the rows that it turns out to hold, which happens after a lost race and in `sync`.

use anyhow::Result;
use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;

use super::Step;
use crate::column::ints;
use crate::lake::{DataFile, Table, VERSION};

impl Step<'_> {
    /// Adds the staged files of `tables` to the transaction.
    pub(super) fn add_files(&mut self, tables: &[&Table]) {
        let files = self.files.iter().filter(|file| tables.iter().any(|table| table.name == file.table));
        self.transaction.add(files.cloned());
    }

    /// Rewrites only those staged files of `table` that have a row whose version is in `sorted`.
    pub(super) async fn drop_rows(&mut self, table: &'static Table, sorted: &[i64]) -> Result<()> {
        let may_hold = |file: &mut DataFile| {
            let (least, greatest) = file.int_bounds(VERSION).unwrap_or((i64::MIN, i64::MAX));
            let next = sorted.get(sorted.partition_point(|key| *key < least));
            file.table == table.name && next.is_some_and(|key| *key <= greatest)
        };
        let old: Vec<DataFile> = self.files.extract_if(.., may_hold).collect();
        let lake = self.transaction.lake();
        let stage = lake.stage().await?;
        for file in &old {
            let mut writer = stage.writer(table).beside(file);
            for batch in lake.read(file).await? {
                let batch = batch?;
                let kept = BooleanArray::from_unary(ints(&batch, VERSION)?, |key| {
                    sorted.binary_search(&key).is_err()
                });
                writer.write(&filter_record_batch(&batch, &kept)?)?;
            }
            writer.finish()?;
        }
        self.files.extend(stage.take().await?);
        lake.discard(&old).await;
        Ok(())
    }
}
