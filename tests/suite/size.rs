//! What lets a job run on a large or distant lake changes no answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use vulnlake::advisory::tables::CANONICAL;
use vulnlake::input::Input;
use vulnlake::lake::Lake;
use vulnlake::query::{Part, Session, print};

use crate::support::records::osv;
use crate::support::{Faulty, MemoryLake, SAMPLE, assert_has, block_on};

fn sample() -> MemoryLake {
    let lake = MemoryLake::new();
    lake.read(vec![Input::path(SAMPLE)]).unwrap();
    lake.import(&[osv("OSV-1", 1, &["CVE-1970-0001"]), osv("OSV-2", 1, &[])]);
    lake
}

/// A hash of the rows that a view has in all of `sessions` together.
async fn print_of(sessions: &[Session], view: &str) -> u64 {
    let mut sum = 0_u64;
    for session in sessions {
        sum = sum.wrapping_add(print::of_query(session.view(view).await.unwrap()).await.unwrap());
    }
    sum
}

#[test]
fn the_parts_of_a_view_add_up_to_the_whole() {
    let lake = sample();
    block_on(async || {
        let whole = [Session::new(&lake.0, lake.0.head().await.unwrap()).unwrap()];
        let (mut by_alert, mut by_repository) = (Vec::new(), Vec::new());
        for part in Part::all(3) {
            let key = ["repository_id", "alert_number"];
            let events = whole[0].narrowed("alert_event", part, &key).await.unwrap();
            by_alert.push(events.narrowed("alert_body", part, &key).await.unwrap());
            let episodes = whole[0].narrowed("alert_episode", part, &key[..1]).await.unwrap();
            by_repository.push(episodes.narrowed("asset_team", part, &key[..1]).await.unwrap());
        }
        let shares = whole[0].snapshot().shares(&CANONICAL, 1);
        let by_file: Vec<_> = shares.into_iter().map(|share| whole[0].at(share)).collect();
        for (parts, view) in [
            (&by_alert, "alert_state_fold"),
            (&by_alert, "alert_ending_fold"),
            (&by_repository, "exposure_item"),
            (&by_file, "advisory_canonical"),
        ] {
            assert_eq!(print_of(parts, view).await, print_of(&whole, view).await, "{view}");
            assert_ne!(print_of(&parts[..1], view).await, print_of(&whole, view).await, "{view} was not cut");
        }
    });
}

#[test]
fn a_distant_lake_is_asked_once_for_each_small_file() {
    let (near, requests) = (sample(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let store = Faulty::over(near.0.store(), move |_, path| {
        counter.fetch_add(path.as_ref().contains("/canonical/").into(), SeqCst);
        None
    });
    let distant = MemoryLake(Lake::remote(store, "distant"));
    let sql = "select canonical_id, summary from advisory_canonical where severity is not null order by 1";
    assert_eq!([distant.rows(sql), distant.rows(sql)], [near.rows(sql), near.rows(sql)]);
    let files = block_on(async || near.0.head().await.unwrap().files(&CANONICAL).count());
    assert_eq!(requests.load(SeqCst), files);
}

#[test]
fn a_sample_clause_is_refused_and_not_ignored() {
    let lake = MemoryLake::new();
    assert_has(lake.query("select * from kev tablesample bernoulli (1)").unwrap_err(), "not supported");
    assert_eq!(lake.rows("select 'tablesample'"), ["tablesample"]);
}
