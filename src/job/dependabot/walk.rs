//! The first half of a sync: each target's repositories and alerts, as its lists give them.

use anyhow::Result;

use super::Job;
use super::fault::{denial, is_fatal, reason};
use super::round::Walk;
use crate::upstream::repository;

impl Job<'_> {
    pub(super) async fn walk_organization(&mut self, walk: &mut Walk<'_>) -> Result<()> {
        let (target, github) = (walk.target, self.github.scoped(walk.target.scope()));
        let listed = match repository::of_organization(&github, target.name()).await.map_err(Into::into) {
            Ok(listed) => listed,
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => {
                match denial(&error) {
                    Some(denial) => self.remarks.push(format!(
                        "{target}: only repositories with alerts are recorded, as their list answers {}",
                        reason(denial)
                    )),
                    None => walk.errors.push(error),
                }
                Vec::new()
            }
        };
        let before = self.repositories_with_alerts();
        let outcome = self.list(&github, target, None).await;
        if let Some(denial) = outcome.as_ref().err().and_then(denial) {
            // One that is also named by itself has its own walk to say this.
            for repository in
                listed.iter().filter(|one| !self.targets.iter().any(|own| own.is(&one.full_name)))
            {
                self.ledger.sight(repository, target.name(), Some(reason(denial)));
            }
        }
        walk.finish(outcome?);
        walk.repositories.extend(self.repositories_with_alerts().difference(&before).map(|id| (*id, None)));
        walk.repositories.extend(listed.into_iter().map(|repository| (repository.id, Some(repository))));
        Ok(())
    }

    /// `earlier` are the walks so far, one of which may have covered the repository.
    pub(super) async fn walk_repository(&mut self, walk: &mut Walk<'_>, earlier: &[Walk<'_>]) -> Result<()> {
        let (target, github) = (walk.target, self.github.scoped(walk.target.scope()));
        let repository = match repository::named(&github, target.name()).await.map_err(Into::into) {
            Ok(repository) => repository,
            Err(error) => {
                if let Some(denial) = denial(&error) {
                    for former in self.repositories_under(target).into_values() {
                        self.ledger.refuse(&former, target.name(), reason(denial));
                    }
                }
                return Err(error);
            }
        };
        if !target.is(&repository.full_name) {
            self.remarks.push(format!("{target} is now {}; name it so in the config", repository.full_name));
        }
        if earlier.iter().any(|other| other.is_finished && other.repositories.contains_key(&repository.id)) {
            walk.finish(Vec::new());
            return Ok(());
        }
        walk.repositories.insert(repository.id, Some(repository.clone()));
        let outcome = self.list(&github, target, Some(&repository)).await;
        match outcome.as_ref().err().and_then(denial) {
            Some(_) if repository.is_archived() => {
                walk.finish(Vec::new());
                return Ok(());
            }
            Some(denial) => self.ledger.refuse(&repository, target.name(), reason(denial)),
            None => {}
        }
        walk.finish(outcome?);
        self.readable.insert(repository.id);
        Ok(())
    }
}
