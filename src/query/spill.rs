//! A memory rule for the product's own queries, which must never fail for want of memory: a sort
//! spills to disk past a size, and an operator that cannot spill takes what it needs.

use std::fmt;

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};

/// The most bytes that any one operator holds, if it can spill.
#[derive(Debug)]
pub struct SpillPast(pub usize);

impl fmt::Display for SpillPast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "spill past {} bytes", self.0)
    }
}

impl MemoryPool for SpillPast {
    fn name(&self) -> &str {
        "spill_past"
    }

    fn grow(&self, _: &MemoryReservation, _: usize) {}

    fn shrink(&self, _: &MemoryReservation, _: usize) {}

    fn try_grow(&self, held: &MemoryReservation, more: usize) -> Result<()> {
        if held.consumer().can_spill() && held.size() > 0 && held.size() + more > self.0 {
            return resources_err!("{} must {self}", held.consumer().name());
        }
        Ok(())
    }

    fn reserved(&self) -> usize {
        0
    }
}
