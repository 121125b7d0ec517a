//! Repository ids collide between GitHub hosts, so a lake holds the alerts of one host only.

use super::tables::Observation;
use crate::lake::Transaction;

const PROPERTY: &str = "github_host";

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "a lake holds the alerts of one GitHub host, and these are from {other}, not {own}; give {other} a lake of its own"
)]
pub struct OtherHost {
    own: String,
    other: String,
}

/// The hosts that some observations name. Two are enough to refuse them.
#[derive(Clone, Debug, Default)]
pub struct Hosts(Vec<String>);

/// The host in a link to an alert.
pub(super) fn of_link(link: &str) -> Option<&str> {
    link.split_once("://")?.1.split(['/', ':']).next()
}

impl Hosts {
    pub fn add(&mut self, row: &Observation) {
        let of_scope = row.hook_scope.as_deref().and_then(|scope| Some(scope.split_once('/')?.0));
        let hosts = [of_scope.filter(|host| host.contains('.')), row.html_url.as_deref().and_then(of_link)];
        hosts.into_iter().flatten().for_each(|host| self.insert(host));
    }

    pub fn insert(&mut self, host: &str) {
        if self.0.len() < 2 && !self.0.iter().any(|known| known.eq_ignore_ascii_case(host)) {
            self.0.push(host.to_ascii_lowercase());
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|host| self.insert(host));
    }

    /// Makes the first host the lake's, if it has none yet, and refuses any other.
    pub fn claim(&self, transaction: &mut Transaction) -> Result<(), OtherHost> {
        let Some(own) = transaction.property(PROPERTY).map(String::from).or_else(|| self.0.first().cloned())
        else {
            return Ok(());
        };
        if let Some(other) = self.0.iter().find(|host| **host != own) {
            return Err(OtherHost { own, other: other.clone() });
        }
        transaction.set_property(PROPERTY, &own);
        Ok(())
    }
}
