//! Who owns what, and how long they have to fix it. The views in `queries/` apply both.

pub mod pattern;
pub mod sheet;
pub mod sla;
pub mod tables;
