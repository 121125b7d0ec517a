//! The HTTP layer against scripted replies.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use vulnlake::upstream::http::{Http, HttpConfig, Manners, Once};
use vulnlake::upstream::{Credential, HttpError, Request, url_under};

use super::mock::{Answer, MockServer, quick_http};

fn http() -> Http {
    Http::new(&quick_http()).unwrap()
}

fn post(server: &MockServer) -> Request {
    Request::new(Method::POST, server.url("/old")).json(&json!({"title": "x"}))
}

#[tokio::test]
async fn passing_faults_are_retried() {
    let statuses = [408, 429, 500, 502, 503, 504, 524].map(Answer::status);
    let others = [Answer::ok("[1, 2]").cut(), Answer::ok("[1,")];
    for fault in statuses.into_iter().chain(others) {
        let server = MockServer::scripted([fault, Answer::ok("[1, 2]")]);
        let read = http().send_and_read(Request::get(server.url("/")), |reply| reply.json::<Value>()).await;
        assert_eq!((read.unwrap(), server.take_seen().len()), (json!([1, 2]), 2));
    }
}

#[tokio::test]
async fn retries_are_bounded_and_refusals_are_not_retried() {
    let server = MockServer::scripted([Answer::status(503)]);
    let error = http().send(Request::get(server.url("/a"))).await.unwrap_err();
    assert!(error.to_string().ends_with("/a failed after 3 attempt(s): status 503: Service Unavailable"));
    assert_eq!(server.take_seen().len(), 3);

    let server = MockServer::scripted([Answer::status(404)]);
    assert_eq!(http().send(Request::get(server.url("/"))).await.unwrap().status, 404);
    assert_eq!(server.take_seen().len(), 1);
}

#[tokio::test]
async fn silence_times_out() {
    let server = MockServer::scripted([Answer::ok("late").after(Duration::from_secs(600))]);
    let http = Http::new(&HttpConfig { timeout: Duration::from_millis(20), ..quick_http() }).unwrap();
    let error = http.send(Request::get(server.url("/"))).await.unwrap_err();
    assert!(error.to_string().contains("timed out"), "{error}");
}

#[tokio::test]
async fn retry_after_is_obeyed_up_to_the_longest_wait() {
    let server = MockServer::scripted([Answer::status(429).header("retry-after", 1), Answer::ok("")]);
    http().send(Request::get(server.url("/"))).await.unwrap();
    let seen = server.take_seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_secs(1));

    for never in ["Fri, 01 Jan 2100 00:00:00 GMT", "18446744073709551615"] {
        let server = MockServer::scripted([Answer::status(503).header("retry-after", never)]);
        let error = http().send(Request::get(server.url("/"))).await.unwrap_err();
        assert!(matches!(error, HttpError::RateLimited { .. }), "{error}");
    }
}

#[tokio::test]
async fn requests_are_paced() {
    let server = MockServer::scripted([Answer::ok("")]);
    let interval = Duration::from_millis(40);
    let http =
        Http::new(&HttpConfig::default()).unwrap().for_service(Manners { interval, ..Manners::default() });
    let start = std::time::Instant::now();
    futures::future::try_join_all((0..3).map(|_| http.send(Request::get(server.url("/"))))).await.unwrap();
    assert!(server.take_seen()[2].at - start >= 2 * interval);
}

#[tokio::test]
async fn redirects_keep_method_and_body() {
    for status in [301, 302, 307, 308] {
        let server =
            MockServer::scripted([Answer::status(status).header("location", "/new"), Answer::ok("")]);
        http().send(post(&server)).await.unwrap();
        let seen = &server.take_seen()[1];
        assert_eq!((&*seen.method, seen.path(), seen.json()), ("POST", "/new", json!({"title": "x"})));
    }
    let circle = MockServer::scripted([Answer::status(302).header("location", "/")]);
    let error = http().send(Request::get(circle.url("/"))).await.unwrap_err();
    assert!(error.to_string().contains("more than 10 times"), "{error}");
}

#[tokio::test]
async fn credentials_and_writes_stay_at_their_origin() {
    let other = MockServer::scripted([Answer::ok("")]);
    let home = MockServer::scripted([Answer::status(302).header("location", other.url("/"))]);
    let key = Credential::new(&home.url("/"), "apikey".parse().unwrap(), "s3cret").unwrap();
    http().send(Request::get(home.url("/")).credential(Some(key))).await.unwrap();
    assert_eq!(home.take_seen()[0].header("apikey"), Some("s3cret"));
    assert_eq!(other.take_seen()[0].header("apikey"), None);

    http().send(post(&home)).await.unwrap_err();
    assert!(other.take_seen().is_empty());
}

#[tokio::test]
async fn errors_hold_no_secret_and_no_control_character() {
    let server = MockServer::scripted([Answer::status(400).body("bad token s3cret\n\x1b[2J")]);
    let mut url = server.url("/feed?signature=s3cret");
    url.set_username("mirror").unwrap();
    url.set_password(Some("s3cret")).unwrap();
    let token = Credential::bearer(&url, "s3cret").unwrap();
    let reply = http().send(Request::get(url).credential(Some(token))).await.unwrap();
    let expected = format!("{} answered 400: bad token [secret] \\u{{1b}}[2J", server.url("/feed"));
    assert_eq!(reply.accepted().unwrap_err().to_string(), expected);
}

#[tokio::test]
async fn bodies_are_bounded_and_downloads_go_to_a_file() {
    let server = MockServer::scripted([Answer::ok("0123456789").cut(), Answer::ok("0123456789")]);
    let request = Request::get(server.url("/"));
    let reply = http().download(request, async |reply| Ok(reply)).await.unwrap();
    let path = reply.file.as_ref().unwrap().to_path_buf();
    assert_eq!(std::fs::read(&path).unwrap(), b"0123456789");
    drop(reply);
    assert!(!path.exists());

    let server = MockServer::scripted([Answer::ok(vec![0; (256 << 20) + 1])]);
    let error = http().send(Request::get(server.url("/"))).await.unwrap_err();
    assert!(error.to_string().contains("limit of 268435456 bytes"), "{error}");
}

#[tokio::test]
async fn a_single_send_is_repeated_only_when_the_service_cannot_have_acted() {
    for fault in [Answer::status(502), Answer::status(201).body("{}").cut()] {
        let server = MockServer::scripted([fault, Answer::status(201)]);
        assert!(matches!(http().send_once(post(&server)).await, Ok(Once::Unclear(_))));
        assert_eq!(server.take_seen().len(), 1);
    }
    let server = MockServer::scripted([Answer::status(429), Answer::status(201)]);
    assert!(
        matches!(http().send_once(post(&server)).await, Ok(Once::Answered(reply)) if reply.status == 201)
    );

    let server = MockServer::scripted([Answer::status(429)]);
    http().send_once(post(&server)).await.unwrap_err();
}

#[test]
fn a_name_stays_one_path_segment() {
    let url = url_under(&"http://127.0.0.1/bucket/".parse().unwrap(), ["GitHub Actions", "../a?b#c"]);
    assert_eq!(url.path(), "/bucket/GitHub%20Actions/..%2Fa%3Fb%23c");
}
