//! Stores that fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures::future::join_all;
use vulnlake::lake::{Attempt, Error, Lake, Result, entry_path};

use super::{Backend, LEFT, Number, RIGHT, append, open, store_with, values};
use crate::support::{Fault, Faulty};

async fn commit_to_both(lake: &Lake) -> Result<Attempt> {
    let mut transaction = lake.begin("test").await?;
    transaction.put(&LEFT, [Number { value: 8 }])?;
    transaction.put(&RIGHT, [Number { value: 8 }])?;
    transaction.set_property("mark", "8");
    transaction.commit().await
}

/// Makes commit 8, which also writes a checkpoint, while `count` requests fail from the `first` on.
/// Returns whether it came as far as that request.
async fn survives(backend: &Backend, fault: Fault, first: usize, count: usize) -> bool {
    let store = store_with(backend, 7).await;
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let plan =
        move |_: &str, _: &_| (first..first + count).contains(&counter.fetch_add(1, SeqCst)).then_some(fault);
    let outcome = commit_to_both(&open(&Faulty::over(&store, plan))).await;

    let head = open(&store).head().await.unwrap();
    let parts = [
        head.number == 8,
        head.properties.contains_key("mark"),
        values(&store, &LEFT).await.contains(&8),
        values(&store, &RIGHT).await == [8],
    ];
    let case = format!("{count} {fault:?} from request {first}: {outcome:?}");
    match outcome {
        Ok(attempt) => assert_eq!((attempt, parts), (Attempt::Won(8), [true; 4]), "{case}"),
        Err(Error::Unsettled { .. }) => assert_eq!(parts, [fault == Fault::ReplyLost; 4], "{case}"),
        Err(_) => assert_eq!(parts, [false; 4], "{case}"),
    }
    assert_eq!(append(&open(&store), &LEFT, 9).await.unwrap(), Attempt::Won(head.number + 1), "{case}");
    requests.load(SeqCst) > first
}

pub async fn a_commit_is_all_or_nothing_wherever_the_store_fails(backend: &Backend) {
    let every_step = async |(fault, count)| {
        let mut first = 0;
        while survives(backend, fault, first, count).await {
            first += 1;
        }
        // The probe, the log, two data files, the entry and the checkpoint.
        assert!(first >= 6);
    };
    join_all([(Fault::Refused, 1), (Fault::Refused, 1000), (Fault::ReplyLost, 1000)].map(every_step)).await;
}

pub async fn a_lost_reply_commits_once(backend: &Backend) {
    let store = store_with(backend, 1).await;
    let is_lost = Arc::new(AtomicBool::new(false));
    let flag = is_lost.clone();
    let lossy = Faulty::over(&store, move |verb, path| {
        (verb == "put" && *path == entry_path(2) && !flag.swap(true, SeqCst)).then_some(Fault::ReplyLost)
    });
    assert_eq!(append(&open(&lossy), &LEFT, 2).await.unwrap(), Attempt::Won(2));
    assert!(is_lost.load(SeqCst));
    assert_eq!(values(&store, &LEFT).await, [1, 2]);
}

pub async fn a_store_that_ignores_conditions_is_refused(backend: &Backend) {
    for commits in [0, 1] {
        let store = store_with(backend, commits).await;
        let careless = open(&Faulty::over(&store, |_, _| Some(Fault::Unconditional)));
        assert!(matches!(append(&careless, &LEFT, 0).await, Err(Error::UnsafeStore(_))));
        assert!(matches!(careless.stage().await, Err(Error::UnsafeStore(_))));
        assert_eq!(careless.head().await.unwrap().number, commits);
    }
}
