//! GitHub Issues.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Board, Fields, Issue, TOKEN, texts};
use crate::upstream::mock::{Answer, Seen};

fn shown(issue: &Issue, fields: &Fields) -> Value {
    json!({
        "number": issue.number,
        "repository_url": format!("https://api.github.com/repos/{}", issue.place),
        "state": if fields.is_closed { "closed" } else { "open" },
        "state_reason": fields.resolution,
        "body": issue.created["body"],
        "labels": fields.labels.iter().map(|name| json!({"name": name})).collect_vec(),
    })
}

fn page(seen: &Seen, items: &[Value]) -> Answer {
    let number = |name, default| seen.query(name).map_or(default, |text| text.parse().unwrap());
    let (page, size) = (number("page", 1), number("per_page", 30));
    let answer = Answer::json(200, &json!(items.chunks(size).nth(page - 1).unwrap_or_default()));
    answer.with_next(seen, "page", (page * size < items.len()).then_some(page + 1))
}

pub fn answer(board: &mut Board, seen: &Seen) -> Answer {
    if board.is_token_expired || seen.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return Answer::error(401, "Bad credentials");
    }
    let path = seen.path().split('/').skip(2).collect_vec();
    let place = path[..2].join("/");
    match (seen.method.as_str(), &path[2..]) {
        ("GET", []) => {
            Answer::json(200, &json!({"private": !board.public_repositories.contains(&place.as_str())}))
        }
        ("GET", ["issues"]) => {
            assert_eq!(seen.query("state").as_deref(), Some("all"));
            let since = seen.query("since").map(|since| since.parse().unwrap());
            let found = board.indexed(&place, seen.query("labels").as_deref(), since);
            page(seen, &found.into_iter().map(|(issue, fields)| shown(issue, fields)).collect_vec())
        }
        ("POST", ["issues"]) => {
            let labels = if board.drops_labels { Vec::new() } else { texts(&seen.json()["labels"]) };
            let issue = board.add(&place, seen.json(), labels);
            Answer::json(201, &shown(issue, issue.fields()))
        }
        (_, ["issues", number, rest @ ..]) => {
            let is_it = |issue: &&mut Issue| issue.place == place && issue.number.to_string() == *number;
            match board.issues.iter_mut().find(is_it) {
                None => Answer::error(404, "Not Found"),
                Some(issue) if issue.fields().is_deleted => Answer::error(410, "This issue was deleted"),
                Some(issue) => of_issue(issue, seen, rest),
            }
        }
        _ => Answer::error(404, "Not Found"),
    }
}

fn of_issue(issue: &mut Issue, seen: &Seen, rest: &[&str]) -> Answer {
    match (seen.method.as_str(), rest) {
        ("GET", []) => {}
        // The reason is ignored unless the state changes.
        ("PATCH", []) => {
            let body = seen.json();
            let is_closed = body["state"] == "closed";
            if is_closed != issue.fields().is_closed {
                issue.set_state(body["state_reason"].as_str().filter(|_| is_closed));
            }
        }
        ("POST", ["labels"]) => issue.edit(|own| {
            own.labels = own.labels.drain(..).chain(texts(&seen.json()["labels"])).unique().collect();
        }),
        ("DELETE", ["labels", name]) if issue.fields().labels.iter().any(|label| label == name) => {
            issue.edit(|own| own.labels.retain(|label| label != name));
        }
        ("GET", ["comments"]) => return page(seen, &issue.comments),
        ("POST", ["comments"]) => {
            issue.comments.push(seen.json());
            return Answer::json(201, &seen.json());
        }
        _ => return Answer::error(404, "Not Found"),
    }
    Answer::json(200, &shown(issue, issue.fields()))
}
