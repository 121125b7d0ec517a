//! `vulnlake serve`, over real sockets.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use super::log::{alert, payload, withdrawn_payload};
use super::server::{SECRET, Server, deliver, request, signature};
use crate::support::{Minio, Sandbox, assert_has};

const INBOX: &str = "select delivery_id, event_name, action_name, disposition from webhook_inbox order by lake_commit, position";

#[test]
fn it_will_not_start_without_a_secret() {
    let sandbox = Sandbox::new().with_env("VULNLAKE_WEBHOOK_SECRET", " ");
    assert_has(sandbox.fails(&["serve", "--listen", "127.0.0.1:0"]), "set VULNLAKE_WEBHOOK_SECRET");
    assert!(!sandbox.path("lake").exists());
}

#[test]
fn only_signed_deliveries_are_stored_under_either_secret() {
    let sandbox = Sandbox::new().with_env("VULNLAKE_WEBHOOK_SECRET_PREVIOUS", "the old one");
    let (server, body) = (Server::start(&sandbox), withdrawn_payload().to_string());
    let post =
        |headers: &[&str]| request(&server.address, "POST /webhook", headers, body.as_bytes()).unwrap().0;
    for signed in [
        signature("a guess", body.as_bytes()),
        signature(SECRET, b"other bytes"),
        "X-Hub-Signature-256: sha256=".into(),
    ] {
        assert_eq!(post(&[&signed, "X-GitHub-Delivery: forged"]), 401);
    }
    assert_eq!(
        request(&server.address, "POST /webhook", &["X-GitHub-Delivery: forged"], b"").unwrap().0,
        401
    );
    assert_eq!(post(&[&signature(SECRET, body.as_bytes())]), 400);
    assert_eq!(post(&[&signature("the old one", body.as_bytes()), "X-GitHub-Delivery: d-1"]), 200);
    assert_eq!(sandbox.rows(INBOX), ["d-1,dependabot_alert,withdrawn,accepted"]);
    assert!(!server.stop().contains(SECRET));
}

#[test]
fn forms_pings_other_events_and_garbage_are_all_kept() {
    let sandbox = Sandbox::new();
    let (server, created) = (Server::start(&sandbox), payload("created", alert("open", 1)));
    let send = |event, id, body: &[u8], more: &[&str]| {
        assert_eq!(deliver(&server.address, event, id, body, more).unwrap(), 200)
    };
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", &created.to_string()).finish();
    send("dependabot_alert", "form", form.as_bytes(), &["Content-Type: application/x-www-form-urlencoded"]);
    send("ping", "ping", br#"{"zen":"Keep it simple.","hook_id":91}"#, &[]);
    send("code_scanning_alert", "other", withdrawn_payload().to_string().as_bytes(), &[]);
    send("dependabot_alert", "garbage", b"\xff{", &[]);
    assert_eq!(server.deliver("form", &created), 200);
    let inbox = [
        "form,dependabot_alert,created,accepted",
        "ping,ping,,accepted",
        "other,code_scanning_alert,withdrawn,accepted",
        "garbage,dependabot_alert,,accepted",
        "form,dependabot_alert,created,duplicate",
    ];
    assert_eq!(sandbox.rows(INBOX), inbox);
    assert_eq!(sandbox.rows("select lifecycle from dependabot_alert_projection"), ["open"]);
    assert_eq!(sandbox.rows("select source_id from parse_error"), ["garbage"]);
    assert_eq!(
        sandbox.rows("select hook_scope, raw_bytes from alert_observation where delivery_id = 'garbage'"),
        ["github.com/91,ff7b"]
    );
}

#[test]
fn a_changed_digest_is_a_security_error_even_at_another_receiver() {
    let sandbox = Sandbox::new();
    let (first, second) = (Server::start(&sandbox), Server::start(&sandbox));
    assert_eq!(first.deliver("d-1", &payload("created", alert("open", 1))), 200);
    assert_eq!(second.deliver("d-1", &withdrawn_payload()), 200);
    let log = second.stop();
    assert_has(log.lines().find(|line| line.contains("ERROR security")).expect(&log), "d-1");
    assert_eq!(sandbox.rows("select lifecycle from dependabot_alert_projection"), ["open"]);
}

#[test]
fn another_hosts_delivery_is_refused() {
    let sandbox = Sandbox::new();
    let (server, body) = (Server::start(&sandbox), withdrawn_payload().to_string());
    assert_eq!(server.deliver("d-1", &payload("created", alert("open", 1))), 200);
    let enterprise = ["X-GitHub-Enterprise-Host: git.example.com"];
    assert_eq!(
        deliver(&server.address, "dependabot_alert", "d-2", body.as_bytes(), &enterprise).unwrap(),
        409
    );
    assert_eq!(sandbox.rows("select lifecycle from dependabot_alert_projection"), ["open"]);
}

#[test]
fn metrics_have_the_counts_and_name_no_repository() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    assert_has(server.get("/metrics").1, "\nvulnlake_withdrawn_webhook_count 0\n");
    assert_eq!(
        [server.deliver("d-1", &withdrawn_payload()), server.deliver("d-1", &withdrawn_payload())],
        [200; 2]
    );
    let (status, text) = server.get("/metrics");
    assert_eq!((status, text.contains("acme")), (200, false));
    for line in [
        "withdrawn_webhook_count 1\n",
        "duplicate_delivery_count 1\n",
        "ticket_reconciliation_error_count 0\n",
        "last_delivery_age_seconds ",
    ] {
        assert_has(&text, &format!("\nvulnlake_{line}"));
    }
}

#[test]
fn a_store_that_is_down_gives_5xx_until_it_is_back() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    assert_eq!((server.deliver("before", &withdrawn_payload()), server.get("/healthz").0), (200, 200));
    std::fs::rename(sandbox.path("lake"), sandbox.path("away")).unwrap();
    sandbox.write("lake", "not a folder");
    assert_eq!((server.deliver("during", &withdrawn_payload()), server.get("/healthz").0), (503, 503));
    std::fs::remove_file(sandbox.path("lake")).unwrap();
    std::fs::rename(sandbox.path("away"), sandbox.path("lake")).unwrap();
    assert_eq!((server.deliver("after", &withdrawn_payload()), server.get("/healthz").0), (200, 200));
    assert_eq!(
        sandbox.rows("select delivery_id from webhook_inbox order by lake_commit"),
        ["before", "after"]
    );
}

#[test]
fn an_oversized_or_stalled_body_is_refused_and_blocks_nobody() {
    let server_sandbox = Sandbox::new();
    let server = Server::start(&server_sandbox);
    let announce = |length: usize| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        write!(
            stream,
            "POST /webhook HTTP/1.1\r\nHost: test\r\n{}\r\nContent-Length: {length}\r\n\r\n{{",
            signature(SECRET, b"")
        )
        .unwrap();
        stream
    };
    let status = |mut stream: TcpStream| {
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    assert_eq!(status(announce((25 << 20) + 1)), "413");
    let stalled = [(); 4].map(|()| announce(25 << 20));
    assert_eq!(server.deliver("d-1", &json!({"padding": "x".repeat(1 << 20)})), 200);
    assert_eq!(stalled.map(status), ["408"; 4]);
}

/// Two receivers share the lake, and both are killed in mid-stream.
fn loses_nothing_acknowledged(sandbox: &Sandbox) {
    let acknowledged = Mutex::new(HashSet::new());
    for round in 0..2 {
        let servers = [Server::start(sandbox), Server::start(sandbox)];
        let enough = acknowledged.lock().unwrap().len() + 150;
        std::thread::scope(|scope| {
            for (client, server) in servers.iter().cycle().take(8).enumerate() {
                let (acknowledged, body) = (&acknowledged, withdrawn_payload().to_string());
                scope.spawn(move || {
                    for id in (0..2000).map(|count| format!("{round}-{client}-{count}")) {
                        match deliver(&server.address, "dependabot_alert", &id, body.as_bytes(), &[]) {
                            Ok(200) => drop(acknowledged.lock().unwrap().insert(id)),
                            Ok(_) => {}
                            Err(_) => break,
                        }
                    }
                });
            }
            let is_loaded = (0..6000).any(|_| {
                std::thread::sleep(Duration::from_millis(10));
                acknowledged.lock().unwrap().len() >= enough
            });
            servers.iter().for_each(|server| server.signal("KILL"));
            assert!(is_loaded);
        });
    }
    let stored: HashSet<String> = sandbox.rows("select delivery_id from webhook_inbox").into_iter().collect();
    assert_eq!(acknowledged.into_inner().unwrap().difference(&stored).count(), 0);
    assert_eq!(sandbox.rows("select duplicate_delivery_count from sync_metrics"), ["0"]);
}

#[test]
fn kill_9_loses_nothing_acknowledged_on_a_folder() {
    loses_nothing_acknowledged(&Sandbox::new());
}

#[test]
#[ignore = "needs minio"]
fn kill_9_loses_nothing_acknowledged_on_s3() {
    loses_nothing_acknowledged(&Sandbox::on_s3(&Minio::start()));
}
