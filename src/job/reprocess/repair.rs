//! Takes lost and damaged derived files out of the lake, so that their current rows are computed
//! again like any others that are missing.

use anyhow::{Result, bail};

use crate::advisory::tables::{
    AFFECTED, CANONICAL, CANONICAL_RETRACTION, CHANGE, MEMBER, RECORD, RECORD_RETRACTION, SET_ASIDE,
    SIGNAL_RETRACTION,
};
use crate::alert::fold;
use crate::alert::tables::FOLD_RETRACTION;
use crate::inventory::tables::{
    COMPONENT, FINDING, FINDING_RETRACTION, PROJECT, PROJECT_RETRACTION, RULE, RULE_RETRACTION, TRANSITION,
};
use crate::job::compact::forget_log_copy;
use crate::lake::{Damage, DataFile, Table, Transaction};
use crate::query::commit_log::LOG_ENTRY;
use crate::query::kept;

/// What can be done about a file that is lost or damaged, short of a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Rebuild,
    /// It holds history, which no parser can make again.
    Abandon,
    None,
}

/// The tables whose current rows `reprocess` computes again, beside the folded ones.
static REBUILT: &[&Table] = &[
    &RECORD,
    &AFFECTED,
    &SET_ASIDE,
    &RECORD_RETRACTION,
    &CANONICAL,
    &MEMBER,
    &CANONICAL_RETRACTION,
    &SIGNAL_RETRACTION,
    &PROJECT,
    &COMPONENT,
    &PROJECT_RETRACTION,
    &RULE,
    &RULE_RETRACTION,
    &FINDING_RETRACTION,
    &LOG_ENTRY,
    &kept::ITEM,
    &kept::ITEM_RETRACTION,
    &FOLD_RETRACTION,
];
/// A finding's state is history too: it says when the finding opened, and why it ended.
static HISTORY: &[&Table] = &[&CHANGE, &FINDING, &TRANSITION];

pub fn remedy(file: &DataFile) -> Remedy {
    let is_among = |tables: &[&Table]| tables.iter().any(|table| table.name == file.table);
    let is_past = file.merged.is_some_and(|merged| merged.past_since.is_some());
    let is_folded = fold::all().any(|folded| folded.table.name == file.table);
    match (is_among(REBUILT) || is_folded, is_among(HISTORY)) {
        (true, _) if !is_past => Remedy::Rebuild,
        (false, false) => Remedy::None,
        _ => Remedy::Abandon,
    }
}

pub fn take_out(transaction: &mut Transaction, damage: &[Damage], may_abandon: bool) -> Result<()> {
    for Damage { file, cause } in damage {
        if remedy(file) == Remedy::Abandon && !may_abandon {
            bail!(
                "{} {cause}, and holds history that cannot be computed again; restore it from a backup, or go on \
                 without it with --abandon-history",
                file.path
            );
        }
        if file.table != LOG_ENTRY.name {
            transaction.lose(file);
        }
    }
    if damage.iter().any(|damage| damage.file.table == LOG_ENTRY.name) {
        forget_log_copy(transaction);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lake::Role;
    use crate::query::catalog;

    #[test]
    fn only_what_records_a_decision_needs_a_backup() {
        let file = |table: &Table| -> DataFile {
            let file =
                serde_json::json!({"table": table.name, "path": "", "size": 0, "sha256": "", "rows": 0});
            serde_json::from_value(file).unwrap()
        };
        let derived = catalog::tables().filter(|table| table.role == Role::Derived);
        let without: Vec<_> =
            derived.filter(|table| remedy(&file(table)) == Remedy::None).map(|table| table.name).collect();
        let memos = ["dependabot_memo", "dependabot_memo_retraction"];
        let endings = ["ticket_retraction", "ticket_policy_retraction", "owner_retraction"];
        assert_eq!(without, [&["observation_retraction"][..], &memos, &endings].concat());
    }
}
