//! `sql --cluster`.

#[cfg(feature = "cluster")]
mod answers;
#[cfg(feature = "cluster")]
mod faults;
#[cfg(feature = "cluster")]
mod nodes;

use crate::support::{Sandbox, assert_has};

#[test]
fn a_statement_for_a_cluster_never_runs_here() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("df://127.0.0.1:{port}");
    let run = Sandbox::with_sample().run(&["sql", "--cluster", &url, "select count(*) from kev"]);
    assert_eq!((run.code, run.stdout.as_str()), (1, ""));
    let cause = if cfg!(feature = "cluster") { "no scheduler answers" } else { "--features cluster" };
    assert_has(run.stderr, cause);
}
