//! OpenVEX 0.2, and the earlier form in which vulnerabilities and products are plain strings.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::{Pairs, Statement, Target, reason};
use crate::inventory::document::Node;

pub fn read(tree: &Value) -> Result<Vec<Statement>> {
    let (statements, mut pairs) = (tree["statements"].items().iter().zip(1..), Pairs::default());
    statements
        .map(|(entry, number)| {
            statement(tree, entry, &mut pairs).with_context(|| format!("statement {number}"))
        })
        .collect()
}

fn statement(document: &Value, entry: &Value, pairs: &mut Pairs) -> Result<Statement> {
    let vulnerability = &entry["vulnerability"];
    let name = vulnerability.text().or(vulnerability["name"].text());
    let name = name
        .or_else(|| vulnerability["@id"].text()?.rsplit('/').next())
        .context("it names no vulnerability")?;
    let status = entry["status"].text().context("it has no `status`")?.to_ascii_lowercase();
    let is_suppressing = match status.as_str() {
        "not_affected" | "fixed" => true,
        "affected" | "under_investigation" => false,
        _ => bail!("the status `{status}` is none of not_affected, fixed, affected and under_investigation"),
    };
    let ids =
        vulnerability["aliases"].items().iter().filter_map(Node::string).chain([name.into()]).collect_vec();
    let mut targets = Vec::new();
    for product in entry["products"].items() {
        let parts =
            product["subcomponents"].items().iter().chain(entry["subcomponents"].items()).collect_vec();
        pairs.add(ids.len(), parts.len().max(1))?;
        let Some(product) = identifier(product) else { continue };
        if parts.is_empty() {
            targets.push(Target::Product(product.clone()));
        }
        let packages = parts.into_iter().filter_map(identifier);
        targets.extend(packages.map(|package| Target::Part { product: product.clone(), package }));
    }
    ensure!(
        !entry["products"].items().is_empty(),
        "it names no product; list the packages' purls in `products`"
    );
    Ok(Statement {
        ids,
        targets,
        status,
        is_suppressing,
        author: document["author"].string(),
        reason: reason(["justification", "impact_statement", "status_notes"].map(|key| entry[key].text())),
        stated_at: [&entry["last_updated"], &entry["timestamp"], &document["timestamp"]]
            .into_iter()
            .find_map(Node::time),
        expires_at: None,
    })
}

fn identifier(product: &Value) -> Option<String> {
    [product, &product["identifiers"]["purl"], &product["@id"]].into_iter().find_map(Node::string)
}
