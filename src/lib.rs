//! A security data lake.

pub mod advisory;
pub mod inventory;
pub mod text;
pub mod upstream;
