//! Jira Cloud and Data Center.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{TimeDelta, Utc};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Board, EMAIL, Fields, Issue, TOKEN, texts};
use crate::upstream::mock::{Answer, Seen};

const FIRST_ID: usize = 10_000;
const OFF_SCREEN: &str = "Field 'resolution' cannot be set. It is not on the appropriate screen, or unknown.";

fn refusal(field: &str, text: &str) -> Answer {
    Answer::json(400, &json!({"errorMessages": [], "errors": {field: text}}))
}

fn status(name: &str, category: &str) -> Value {
    json!({"name": name, "statusCategory": {"key": category}})
}

fn key(issue: &Issue) -> String {
    format!("{}-{}", issue.place, issue.number)
}

fn shown(issue: &Issue, fields: &Fields) -> Value {
    let status = if fields.is_closed { status("Done", "done") } else { status("To Do", "new") };
    let resolution = fields.resolution.as_ref().map(|name| json!({"name": name}));
    json!({
        "id": (FIRST_ID + issue.number).to_string(),
        "key": key(issue),
        "fields": {"status": status, "resolution": resolution, "labels": fields.labels},
    })
}

/// Cloud takes a document whose text nodes are not empty, and Data Center a string.
fn is_rich_text(text: &Value, is_cloud: bool) -> bool {
    if is_cloud {
        text["type"] == "doc" && !text.to_string().contains(r#""text":"""#)
    } else {
        text.is_string()
    }
}

pub fn answer(board: &mut Board, seen: &Seen, is_cloud: bool) -> Answer {
    let (root, login) = match is_cloud {
        true => ("/rest/api/3/", format!("Basic {}", BASE64_STANDARD.encode(format!("{EMAIL}:{TOKEN}")))),
        false => ("/rest/api/2/", format!("Bearer {TOKEN}")),
    };
    let path = seen.path().strip_prefix(root).unwrap_or_default().split('/').collect_vec();
    if board.is_token_expired || seen.header("authorization") != Some(&login) {
        let anonymous =
            if path[0] == "search" { Answer::json(200, &json!({"issues": []})) } else { Answer::status(401) };
        return anonymous.header("x-seraph-loginreason", "AUTHENTICATED_FAILED");
    }
    match (seen.method.as_str(), &path[..], is_cloud) {
        ("GET", ["myself"], _) => {
            board.is_token_expired = board.expires_after_login;
            Answer::json(200, &json!({"active": true}))
        }
        ("POST", ["search"], true) => Answer::status(410),
        ("POST", ["search", "jql"], true) | ("POST", ["search"], false) => {
            search(board, &seen.json(), is_cloud)
        }
        ("POST", ["issue"], _) => create(board, &seen.json()["fields"], is_cloud),
        (_, ["issue", name, rest @ ..], _) => {
            let is_it =
                |issue: &Issue| [key(issue), (FIRST_ID + issue.number).to_string()].contains(&(*name).into());
            match board.issues.iter().position(|issue| is_it(issue) && !issue.fields().is_deleted) {
                Some(index) => of_issue(board, index, seen, rest, is_cloud),
                None => Answer::status(404),
            }
        }
        _ => Answer::status(404),
    }
}

fn search(board: &Board, query: &Value, is_cloud: bool) -> Answer {
    let (mut project, mut label, mut since) = ("", None, None);
    for clause in query["jql"].as_str().unwrap().trim_end_matches(" ORDER BY created ASC").split(" AND ") {
        match clause.splitn(3, ' ').map(|word| word.trim_matches('"')).collect_tuple() {
            Some(("project", "=", name)) => project = name,
            Some(("labels", "=", name)) => label = Some(name),
            Some(("updated", ">=", span)) => {
                since = Some(Utc::now() + TimeDelta::minutes(span.trim_end_matches('m').parse().unwrap()));
            }
            _ => return refusal("jql", clause),
        }
    }
    let found = board.indexed(project, label, since);
    let start = match is_cloud {
        true => query["nextPageToken"].as_str().map_or(0, |token| token.parse().unwrap()),
        false => query["startAt"].as_u64().unwrap_or(0) as usize,
    };
    let end = found.len().min(start + query["maxResults"].as_u64().unwrap() as usize);
    let issues = found[start..end].iter().map(|(issue, fields)| shown(issue, fields)).collect_vec();
    let page = match (is_cloud, end < found.len()) {
        (true, true) => json!({"issues": issues, "isLast": false, "nextPageToken": end.to_string()}),
        (true, false) => json!({"issues": issues, "isLast": true}),
        (false, _) => json!({"issues": issues, "startAt": start, "total": found.len()}),
    };
    Answer::json(200, &page)
}

fn create(board: &mut Board, fields: &Value, is_cloud: bool) -> Answer {
    let (summary, labels) = (fields["summary"].as_str().unwrap(), texts(&fields["labels"]));
    if summary.chars().count() > 255 || summary.contains('\n') {
        refusal("summary", "The summary is invalid.")
    } else if !is_rich_text(&fields["description"], is_cloud)
        || fields["description"].to_string().len() > 32_767
    {
        refusal("description", "The description is invalid.")
    } else if labels.iter().any(|label| label.contains(' ')) {
        refusal("labels", "A label cannot contain spaces.")
    } else if let Some(name) = board.required_field.filter(|name| fields[name].is_null()) {
        refusal(name, "This field is required.")
    } else {
        let issue = board.add(fields["project"]["key"].as_str().unwrap(), fields.clone(), labels);
        Answer::json(201, &json!({"id": (FIRST_ID + issue.number).to_string(), "key": key(issue)}))
    }
}

fn of_issue(board: &mut Board, index: usize, seen: &Seen, rest: &[&str], is_cloud: bool) -> Answer {
    let (issue, forced) = (&mut board.issues[index], board.forced_resolution);
    let screen = if forced.is_none() { json!({"resolution": {"required": false}}) } else { json!({}) };
    let transitions = match issue.fields().is_closed {
        _ if board.without_transitions.contains(&issue.number) => vec![],
        true => vec![json!({"id": "11", "to": status("To Do", "new"), "fields": {}})],
        false => vec![
            json!({"id": "21", "to": status("In Progress", "indeterminate"), "fields": {}}),
            json!({"id": "31", "to": status("Done", "done"), "fields": screen}),
        ],
    };
    match (seen.method.as_str(), rest) {
        ("GET", []) => return Answer::json(200, &shown(issue, issue.fields())),
        ("GET", ["transitions"]) => return Answer::json(200, &json!({"transitions": transitions})),
        ("GET", ["comment"]) => {
            return Answer::json(200, &json!({"comments": issue.comments, "total": issue.comments.len()}));
        }
        ("POST", ["transitions"]) => {
            let body = seen.json();
            let Some(chosen) = transitions.iter().find(|own| own["id"] == body["transition"]["id"]) else {
                return refusal("transition", "It is not valid from this status.");
            };
            let asked = body["fields"].get("resolution");
            if asked.is_some() && chosen["fields"].get("resolution").is_none() {
                return refusal("resolution", OFF_SCREEN);
            }
            let resolution = forced.unwrap_or(asked.and_then(|asked| asked["name"].as_str()));
            // Reopening leaves the resolution set.
            issue.edit(|own| {
                own.is_closed = chosen["id"] == "31";
                if own.is_closed {
                    own.resolution = resolution.map(String::from);
                }
            });
        }
        ("PUT", []) if seen.json()["fields"].get("resolution").is_some() => {
            return refusal("resolution", OFF_SCREEN);
        }
        ("PUT", []) => issue.edit(|own| {
            for edit in seen.json()["update"]["labels"].as_array().unwrap() {
                own.labels.retain(|label| edit["remove"] != *label && edit["add"] != *label);
                own.labels.extend(edit["add"].as_str().map(String::from));
            }
        }),
        ("POST", ["comment"]) if is_rich_text(&seen.json()["body"], is_cloud) => {
            issue.comments.push(seen.json())
        }
        _ => return refusal("request", "It is not understood."),
    }
    Answer::status(204)
}
