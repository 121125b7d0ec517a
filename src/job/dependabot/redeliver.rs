//! Has GitHub send again the webhooks that never arrived, and records those that it no longer can.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use itertools::Itertools;
use reqwest::{Method, StatusCode};
use serde::Deserialize;

use super::Job;
use super::fault::{denial, is_fatal};
use crate::alert::sync_tables::Gap;
use crate::alert::tables::OBSERVATION;
use crate::column;
use crate::job::sync::summary::Summary;
use crate::query::{KeySet, Session};
use crate::time::{self, Time};
use crate::upstream::Request;
use crate::upstream::github::Scope;
use crate::upstream::http::Once;

const TOO_OLD: &str = "it is older than the deliveries that GitHub keeps";

/// A hook, by its path in the API.
struct Hook {
    path: String,
    scope: Scope,
    id: Option<String>,
}

impl Hook {
    fn parse(text: &str) -> Result<Self> {
        let path = text.trim().trim_matches('/').to_lowercase();
        let (scope, id) = match path.split('/').collect_vec()[..] {
            ["app", "hook"] => (Scope::App, None),
            ["orgs", name, "hooks", id] => (Scope::Organization(name.into()), Some(id.into())),
            ["repos", owner, name, "hooks", id] => {
                (Scope::Repository(format!("{owner}/{name}")), Some(id.into()))
            }
            _ => bail!(
                "`{text}` is not a hook; write orgs/NAME/hooks/ID, repos/OWNER/NAME/hooks/ID or app/hook"
            ),
        };
        Ok(Self { path, scope, id })
    }
}

/// One try at a delivery. The tries of a delivery share a `guid`.
#[derive(Deserialize)]
struct Try {
    id: u64,
    guid: String,
    delivered_at: Time,
    status_code: Option<u16>,
    event: Option<String>,
}

impl Try {
    fn has_arrived(&self) -> bool {
        self.status_code.is_some_and(|status| (200..300).contains(&status))
    }
}

/// When each delivery that was asked for again had first been tried, by its id.
type Awaited = BTreeMap<String, Time>;

#[derive(Default)]
struct Tally {
    resent: usize,
    gaps: usize,
}

impl Job<'_> {
    pub(super) async fn redeliver(&mut self, summary: &mut Summary) {
        self.progress.set_message("redelivery");
        let mut tally = Tally::default();
        let outcome = async {
            let session = Session::new(self.lake, self.lake.head().await?)?;
            for hook in self.hooks(&session).await? {
                match self.redeliver_hook(&session, &hook, &mut tally).await.context(hook.path) {
                    Err(error) if is_fatal(&error) => return Err(error),
                    outcome => summary.problems.extend(outcome.err().map(|error| format!("{error:#}"))),
                }
            }
            Ok(())
        };
        let outcome: Result<()> = outcome.await;
        summary.problems.extend(outcome.err().map(|error| format!("redelivery: {error:#}")));
        summary.facts.push(format!("{} webhook(s) sent again", tally.resent));
        if tally.gaps > 0 {
            self.remarks.push(format!(
                "{} gap(s) in the webhooks cannot be recovered (see webhook_gap); walks bring the alerts up to date",
                tally.gaps
            ));
        }
    }

    /// The configured hooks, or else those of the targets that have delivered to this lake before.
    /// Any other hook may be another system's.
    async fn hooks(&self, session: &Session) -> Result<Vec<Hook>> {
        #[derive(Deserialize)]
        struct Listed {
            id: u64,
        }
        if !self.config.dependabot.hooks.is_empty() {
            return self.config.dependabot.hooks.iter().map(|path| Hook::parse(path)).collect();
        }
        let sql = "select distinct split_part(hook_scope, '/', -1) as id from stored.observation where kind = 'webhook'";
        let (own, mut hooks, mut denied) =
            (session.values::<String>(sql, &[]).await?, Vec::new(), String::new());
        for target in self.targets {
            let path = format!("{}/{target}/hooks", if target.is_organization() { "orgs" } else { "repos" });
            let github = self.github.scoped(target.scope());
            match github.all::<Listed>(github.list(&path)).await.map_err(Into::into) {
                Ok(listed) => {
                    let ids = listed.iter().map(|hook| hook.id.to_string()).filter(|id| own.contains(id));
                    hooks.extend(ids.map(|id| Hook::parse(&format!("{path}/{id}"))));
                }
                Err(error) if denial(&error).is_some() => denied = format!(" ({error})"),
                Err(error) => return Err(error),
            }
        }
        ensure!(
            !hooks.is_empty(),
            "found no hook that has delivered to this lake{denied}; set `hooks` in [dependabot]"
        );
        hooks.into_iter().collect()
    }

    async fn redeliver_hook(&mut self, session: &Session, hook: &Hook, tally: &mut Tally) -> Result<()> {
        let github = self.github.scoped(hook.scope.clone());
        let now = time::now();
        let horizon = now - TimeDelta::days(if github.config().is_enterprise_server() { 7 } else { 3 });
        let mut tries: Vec<Try> = github.all(github.list(&format!("{}/deliveries", hook.path))).await?;
        tries.sort_by_key(|one| (one.delivered_at, one.id));
        let subject = format!("hook/{}", hook.path);
        let (was_awaited, checked_at) = self.ledger.recall::<Awaited>(&subject).unzip();
        let was_awaited = was_awaited.unwrap_or_default();

        // A delivery can be stored although GitHub saw it fail, as when the answer came late.
        let mut settled: BTreeSet<String> =
            tries.iter().filter(|one| one.has_arrived()).map(|one| one.guid.clone()).collect();
        let failed = tries.iter().filter(|one| !settled.contains(&one.guid)).map(|one| &one.guid);
        let failed = Some(("delivery_id", KeySet::of_bytes(failed.chain(was_awaited.keys()))));
        for batch in session.read(&OBSERVATION, &["delivery_id"], failed).await? {
            settled.extend(column::texts(&batch, "delivery_id")?.iter().flatten().map(String::from));
        }
        settled.extend(
            session
                .values("select delivery_id from webhook_gap where hook = $1", &[hook.path.as_str().into()])
                .await?,
        );

        let mut gaps = Vec::new();
        let gap = |delivery_id: Option<&String>, gap_start, gap_end, reason: &str| Gap {
            hook: hook.path.clone(),
            delivery_id: delivery_id.cloned(),
            gap_start,
            gap_end,
            reason: reason.into(),
            recorded_at: now,
        };
        // With no earlier check, an outage that reaches past the list shows in how the list begins.
        let unchecked_from = match (checked_at, &hook.id) {
            (None, Some(id)) if tries.first().is_none_or(|first| !first.has_arrived()) => {
                let sql = "select max(observed_at) as at from stored.observation where kind = 'webhook'
                           and split_part(hook_scope, '/', -1) = $1 and observed_at < cast($2 as timestamptz)";
                let listed_from = tries.first().map_or(now, |first| first.delivered_at);
                session.values(sql, &[id.as_str().into(), time::show(listed_from).into()]).await?.pop()
            }
            _ => checked_at,
        };
        let listed_from = tries.first().map_or(horizon, |first| first.delivered_at.min(horizon));
        let unchecked = unchecked_from.filter(|from| *from < listed_from);
        gaps.extend(
            unchecked.map(|from| gap(None, from, listed_from, "GitHub no longer lists these deliveries")),
        );
        let listed: BTreeSet<_> = tries.iter().map(|one| &one.guid).collect();
        let expired = was_awaited.iter().filter(|(id, _)| !settled.contains(*id) && !listed.contains(id));
        gaps.extend(expired.map(|(id, at)| gap(Some(id), *at, *at, TOO_OLD)));

        let wanted = tries.iter().filter(|one| one.event.as_deref() == Some("dependabot_alert"));
        let wanted = wanted.filter(|one| !settled.contains(&one.guid)).unique_by(|one| &one.guid);
        let (too_old, wanted): (Vec<_>, Vec<_>) = wanted.partition(|one| one.delivered_at < horizon);
        gaps.extend(
            too_old.iter().map(|one| gap(Some(&one.guid), one.delivered_at, one.delivered_at, TOO_OLD)),
        );
        tally.gaps += gaps.len();
        gaps.into_iter().for_each(|gap| self.ledger.add_gap(gap));
        let awaited: Awaited = wanted.iter().map(|one| (one.guid.clone(), one.delivered_at)).collect();
        self.ledger.note(subject, &awaited)?;

        let mut first_refusal = None;
        for one in wanted {
            let url = github.url(&format!("{}/deliveries/{}/attempts", hook.path, one.id));
            match github.send_once(Request::new(Method::POST, url)).await? {
                Once::Unclear(error) => bail!(error),
                // This is about the one delivery, which the next run asks for again.
                Once::Answered(reply)
                    if matches!(reply.status, StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) =>
                {
                    first_refusal.get_or_insert(reply.refusal());
                }
                Once::Answered(reply) => tally.resent += reply.accepted().map(|_| 1)?,
            }
        }
        first_refusal.map_or(Ok(()), |refusal| bail!(refusal))
    }
}
