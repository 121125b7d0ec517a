//! Content hashes. Stored data depends on them, so none may change without a format version.

use sha2::{Digest as _, Sha256};
use twox_hash::XxHash64;

pub type Digest = [u8; 32];

pub fn sha256(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(sha256(bytes))
}

/// A 128-bit hash at many times the speed of SHA-256, for knowing bytes again. It resists no attacker.
pub fn quick(bytes: &[u8], seed: u64) -> Digest {
    let mut digest = Digest::default();
    digest[..8].copy_from_slice(&XxHash64::oneshot(seed, bytes).to_le_bytes());
    digest[8..16].copy_from_slice(&XxHash64::oneshot(!seed, bytes).to_le_bytes());
    digest
}

/// The first half of a digest: enough to tell bodies apart, in half the memory.
pub fn short(digest: &[u8]) -> u128 {
    digest.first_chunk().map_or(0, |half| u128::from_le_bytes(*half))
}

/// A quick 64-bit hash of several texts, in order. It notices change; it resists no attacker.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> i64 {
    parts.into_iter().fold(0, |seed, part| XxHash64::oneshot(seed, part.as_bytes())).cast_signed()
}

/// Combines fingerprints so that their order does not matter.
pub fn unordered(fingerprints: impl IntoIterator<Item = i64>) -> i64 {
    fingerprints.into_iter().fold(0, i64::wrapping_add)
}
