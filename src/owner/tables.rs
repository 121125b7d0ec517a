//! The stored tables of owners and of the days to fix.

use crate::lake::Role::Evidence;
use crate::lake::Table;
use crate::row;
use crate::time::Time;

const AREA: &str = "inventory";

pub static ALL: &[&Table] = &[&OWNER_FILE, &OWNER_ROW, &OWNER_RETRACTION, &SLA_POLICY];

pub static OWNER_RETRACTION: Table = Table::of_retractions(AREA, "owner_retraction");
pub static OWNER_FILE: Table =
    Table::new::<OwnerFile>(AREA, Evidence, "owner_file", "Each owners sheet that was imported.")
        .retracted_by(&OWNER_RETRACTION);
pub static OWNER_ROW: Table =
    Table::new::<OwnerRow>(AREA, Evidence, "owner_row", "The rows of owners sheets.")
        .retracted_by(&OWNER_RETRACTION);
pub static SLA_POLICY: Table =
    Table::new::<Policy>(AREA, Evidence, "sla_policy", "Each `[sla]` section that was published.");

row! {
    #[derive(Clone, Debug)]
    pub struct OwnerFile {
        /// This import of this sheet.
        version: i64 => Serial,
        /// The sheet's file.
        file_name: String,
        /// When the lake received the sheet.
        imported_at: Time => Serial,
        /// The sheet's text.
        raw_text: String,
    }
}

row! {
    #[derive(Clone, Debug)]
    pub struct OwnerRow {
        /// The `version` of the sheet.
        version: i64 => Serial,
        /// The row's line in the file.
        line: i64 => Serial,
        /// The name or pattern of a repository or project, in lower case.
        pattern: String,
        /// The team, in the sheet's first spelling of it.
        team: String => Category,
        /// Of the rows that match a name, the one with the greatest wins.
        specificity: i64,
        /// The row's other cells as a JSON object, by their column names in lower case.
        detail: String,
    }
}

row! {
    pub struct Policy {
        /// When the lake recorded it.
        recorded_at: Time => Serial,
        /// Days to fix what is critical.
        critical: i64,
        /// Days to fix what is high.
        high: i64,
        /// Days to fix what is medium.
        medium: i64,
        /// Days to fix what is low, or scored zero.
        low: i64,
        /// Days to fix what has no severity.
        unscored: i64,
        /// The most days to fix what is in CISA's KEV catalog.
        kev: i64,
    }
}
