//! The quick window operator against DataFusion's own.

use arrow::util::pretty::pretty_format_batches;
use datafusion::prelude::SessionContext;
use vulnlake::query::Session;

use crate::support::{MemoryLake, block_on};

/// Ties, NULL keys and NULL values, over more than one batch.
const ROWS: &str = "select value as id, nullif(value * 7 % 911, 3) as part, nullif(value * 31 % 5, 0) as place,
                    nullif(value * 13 % 11, 4) as number, nullif(cast(value * 17 % 23 as varchar), '7') as word
                    from generate_series(1, 9000)";

#[test]
fn every_window_gives_what_datafusion_gives() {
    let exact = "over (partition by part order by place desc nulls last, id rows unbounded preceding)";
    let (tied, whole) = ("over (partition by part order by place)", "over (partition by part, word)");
    let cases = [
        (
            true,
            format!(
                "row_number() {exact}, lag(word) {exact}, first_value(number) {exact}, max(word) {exact}"
            ),
        ),
        (
            true,
            format!("min(number) {tied}, count(number) {tied}, bool_or(number > 8) {tied}, count(*) {tied}"),
        ),
        (
            true,
            format!(
                "max(number) filter (where place > 2) {whole}, count(*) filter (where number > 5) {whole}, bool_and(number > 1) {whole}"
            ),
        ),
        (false, format!("lag(number) ignore nulls {exact}")),
        (false, format!("first_value(number) ignore nulls {exact}")),
        (false, format!("lag(number, 2) {exact}")),
        (false, "max(number) over (partition by part order by id rows 1 preceding)".into()),
    ];
    let lake = MemoryLake::new();
    block_on(async || {
        let ours = Session::new(&lake.0, lake.0.head().await.unwrap()).unwrap();
        for (is_quick, windows) in &cases {
            let sql = format!("select id, {windows} from ({ROWS}) order by id");
            let shown = |batches: Vec<_>| pretty_format_batches(&batches).unwrap().to_string();
            let theirs = SessionContext::new().sql(&sql).await.unwrap().collect().await.unwrap();
            assert!(shown(ours.batches(&sql, &[]).await.unwrap()) == shown(theirs), "{windows}");
            let plan = shown(ours.batches(&format!("explain {sql}"), &[]).await.unwrap());
            assert_eq!(plan.contains("HashWindowExec"), *is_quick, "{windows}");
        }
    });
}

#[test]
fn a_chain_of_windows_gives_what_datafusion_gives() {
    let rows = ROWS.replace("value as id", "value * 7919 % 40009 as id").replace("9000", "40000");
    let lake = MemoryLake::new();
    block_on(async || {
        let ours = Session::new(&lake.0, lake.0.head().await.unwrap()).unwrap();
        // Many small partitions, and a few that are larger than a batch.
        for key in ["part", "place", "place, word"] {
            let over = format!("over (partition by {key} order by id rows unbounded preceding)");
            let sql = format!(
                "select *, count(before) over (partition by {key}) as total from (
                     select *, lag(best + 1) {over} as before from (select *, max(number) {over} as best from ({rows}))
                 ) order by total, id"
            );
            let shown = |batches: Vec<_>| pretty_format_batches(&batches).unwrap().to_string();
            let theirs = SessionContext::new().sql(&sql).await.unwrap().collect().await.unwrap();
            assert!(shown(ours.batches(&sql, &[]).await.unwrap()) == shown(theirs), "{key}");
            let plan = shown(ours.batches(&format!("explain {sql}"), &[]).await.unwrap());
            assert_eq!(
                (plan.matches(": Grouping").count(), plan.matches(": Grouped").count()),
                (1, 2),
                "{plan}"
            );
        }
    });
}

#[test]
fn least_above_is_the_same_in_both_operators() {
    let lake = MemoryLake::new();
    let rows = "(values (1, 5, null), (2, 9, 5), (3, 7, 5), (4, null, 9), (5, 1, 0)) as t(id, number, floor)";
    for partition in ["partition by id > 0", ""] {
        let sql = format!(
            "select coalesce(least_above(number, floor) over ({partition} order by id), -1) from {rows} order by id"
        );
        assert_eq!(lake.rows(&sql), ["5", "9", "7", "-1", "1"]);
    }
}
