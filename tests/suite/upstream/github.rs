//! GitHub's logins, limits and paging.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{TimeDelta, Utc};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};
use vulnlake::upstream::HttpError;
use vulnlake::upstream::github::{GitHub, GitHubConfig, Scope};
use vulnlake::upstream::http::Http;

use super::mock::{Answer, MockServer, Seen, quick_http};

const APP_KEY: &[u8] = include_bytes!("../../../fixtures/github/throwaway_app_key.der");

fn config(server: &MockServer) -> GitHubConfig {
    GitHubConfig { api_url: server.url("/api/v3"), app_id: Some(12), ..GitHubConfig::default() }
}

fn client(server: &MockServer) -> GitHub {
    GitHub::with_token(&Http::new(&quick_http()).unwrap(), &config(server), Some("t0ken")).unwrap()
}

/// As an editor on Windows saves it.
pub fn app_pem() -> String {
    let (label, key) = ("RSA PRIVATE KEY", BASE64_STANDARD.encode(APP_KEY));
    format!("\u{feff}-----BEGIN {label}-----\r\n{key}\r\n-----END {label}-----\r\n")
}

fn app_client(server: &MockServer) -> GitHub {
    GitHub::with_app_key(&Http::new(&quick_http()).unwrap(), &config(server), app_pem().as_bytes()).unwrap()
}

#[tokio::test]
async fn pages_follow_links_and_keep_the_token_at_home() {
    let other = MockServer::scripted([Answer::ok("[3]")]);
    let server = MockServer::scripted([
        Answer::ok("[1]").header("link", r#"</p>; rel="prev", </organizations/9/a?state=x,y>; rel="next""#),
        Answer::ok("[2]").header("link", format!("<{}>; rel=\"next\"", other.url("/"))),
    ]);
    let github = client(&server);
    assert_eq!(github.all::<u8>(github.get("orgs/acme/a")).await.unwrap(), [1, 2, 3]);
    let seen = server.take_seen();
    assert_eq!(seen[0].path(), "/api/v3/orgs/acme/a");
    assert_eq!((seen[1].path(), seen[1].query("state")), ("/organizations/9/a", Some("x,y".into())));
    assert_eq!(seen[1].header("authorization"), Some("Bearer t0ken"));
    assert_eq!(seen[1].header("x-github-api-version"), Some("2022-11-28"));
    assert!(seen[1].header("user-agent").unwrap().starts_with("vulnlake/"));
    assert_eq!(other.take_seen()[0].header("authorization"), None);
}

#[tokio::test]
async fn an_unchanged_page_leads_to_its_remembered_successor_and_a_circle_fails() {
    let server =
        MockServer::scripted([Answer::status(304), Answer::ok("[]").header("link", "<a>; rel=next")]);
    let github = client(&server);
    let mut pages = github.pages(github.get("a"));
    let first = pages.next_unless(Some("W/\"1\""), Some(github.url("b"))).await.unwrap().unwrap();
    assert!(first.is_unchanged());
    assert_eq!(server.take_seen()[0].header("if-none-match"), Some("W/\"1\""));
    assert_eq!(pages.next_url(), Some(&github.url("b")));
    assert!(pages.next().await.unwrap_err().to_string().contains("circle"));
}

#[tokio::test]
async fn throttling_is_waited_out_and_a_missing_permission_is_not() {
    let spent = |status, reset| {
        Answer::error(status, "API rate limit exceeded")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", Utc::now().timestamp() + reset)
    };
    for limit in [
        spent(403, 0),
        Answer::error(403, "You have exceeded a secondary rate limit"),
        Answer::error(429, ""),
    ] {
        let server = MockServer::scripted([limit, Answer::ok("[]").header("x-ratelimit-remaining", 41)]);
        let github = client(&server);
        assert_eq!(github.send(github.get("a")).await.unwrap().quota(), Some(41));
    }

    let server = MockServer::scripted([spent(429, 86_400)]);
    let github = client(&server);
    assert!(matches!(github.send(github.get("a")).await, Err(HttpError::RateLimited { .. })));

    let denied = Answer::error(403, "Resource not accessible by integration");
    let server = MockServer::scripted([denied.header("x-accepted-github-permissions", "issues=write")]);
    let github = client(&server);
    let message = github.send(github.get("a")).await.unwrap().message();
    assert_eq!(message, "Resource not accessible by integration (the token needs issues=write)");
    assert_eq!(server.take_seen().len(), 1);
}

#[tokio::test]
async fn a_bad_token_fails_at_once_in_plain_words() {
    let server = MockServer::scripted([Answer::error(401, "Bad credentials")]);
    let github = client(&server);
    let task = tokio::spawn(async move {
        let error = github.send(github.get("a")).await.unwrap_err().to_string();
        assert_eq!(github.send_once(github.get("a")).await.unwrap_err().to_string(), error);
        error
    });
    let error = task.await.unwrap();
    assert!(error.contains("Bad credentials (GITHUB_TOKEN is wrong"), "{error}");
    assert_eq!(server.take_seen().len(), 2);
}

pub fn assert_signed_by_app(seen: &Seen) {
    let jwt = seen.header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let (message, signature) = jwt.rsplit_once('.').unwrap();
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let key = RsaKeyPair::from_der(APP_KEY).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(message.as_bytes(), &decode(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decode(message.split_once('.').unwrap().1)).unwrap();
    assert_eq!(claims["iss"], "12");
    assert!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap() <= 600);
}

#[tokio::test]
async fn an_app_renews_a_token_that_is_ending_or_rejected() {
    let grant = |token, minutes| {
        Answer::json(201, &json!({"token": token, "expires_at": Utc::now() + TimeDelta::minutes(minutes)}))
    };
    let server = MockServer::scripted([
        Answer::ok(r#"{"id": 5}"#),
        grant("ending", 1),
        Answer::ok("[]"),
        grant("revoked", 60),
        Answer::error(401, "Bad credentials"),
        grant("fresh", 60),
        Answer::ok("[]"),
    ]);
    let github = app_client(&server).scoped(Scope::Organization("acme".into()));
    for _ in 0..3 {
        assert_eq!(github.send(github.get("a")).await.unwrap().status, 200);
    }
    let (lists, logins): (Vec<_>, Vec<_>) =
        server.take_seen().into_iter().partition(|seen| seen.path() == "/api/v3/a");
    let tokens: Vec<_> = lists.iter().map(|seen| seen.header("authorization").unwrap()).collect();
    assert_eq!(tokens, ["Bearer ending", "Bearer revoked", "Bearer fresh", "Bearer fresh"]);
    assert_eq!(logins[0].path(), "/api/v3/orgs/acme/installation");
    assert_eq!(logins[1].path(), "/api/v3/app/installations/5/access_tokens");
    logins.iter().for_each(assert_signed_by_app);
}

#[tokio::test]
async fn a_missing_installation_is_not_a_404_of_the_resource() {
    let server = MockServer::scripted([Answer::error(404, "Not Found")]);
    let github = app_client(&server).scoped(Scope::Repository("acme/web".into()));
    let error = github.send(github.get("a")).await.unwrap_err();
    assert_eq!(error.status(), None);
    assert!(error.to_string().contains("not installed"), "{error}");
}

#[test]
fn an_enterprise_server_is_told_by_its_path() {
    for (api_url, is_server) in [("https://api.github.com", false), ("https://acme.example/api/v3/", true)] {
        let config = GitHubConfig { api_url: api_url.parse().unwrap(), ..GitHubConfig::default() };
        assert_eq!(config.is_enterprise_server(), is_server);
    }
}
