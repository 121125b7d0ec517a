//! Content hashes. Stored data depends on them, so none may change without a format version.

use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

pub type Digest = [u8; 32];

pub fn sha256(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

/// The SHA-256 of each text. Each step of one hash waits for the last, so a core gets on faster with two in turn.
pub fn sha256_each(texts: &[&[u8]]) -> Vec<Digest> {
    let mut digests = vec![Digest::default(); texts.len()];
    let mut waiting = texts.iter().zip(&mut digests).map(|(text, digest)| (*text, digest, Sha256::new()));
    let mut lanes = [waiting.next(), waiting.next()];
    while lanes.iter().any(Option::is_some) {
        for lane in &mut lanes {
            let Some((rest, digest, hasher)) = lane else { continue };
            if let Some(blocks) = rest.split_off(..128) {
                hasher.update(blocks);
            } else {
                hasher.update(rest);
                **digest = hasher.finalize_reset().into();
                *lane = waiting.next();
            }
        }
    }
    digests
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(sha256(bytes))
}

/// A 128-bit hash at many times the speed of SHA-256, for knowing bytes again. It resists no attacker.
pub fn quick(bytes: &[u8], seed: u64) -> Digest {
    let mut digest = Digest::default();
    digest[..16].copy_from_slice(&xxh3_128_with_seed(bytes, seed).to_le_bytes());
    digest
}

/// The first half of a digest: enough to tell bodies apart, in half the memory.
pub fn short(digest: &[u8]) -> u128 {
    digest.first_chunk().map_or(0, |half| u128::from_le_bytes(*half))
}

/// A quick 64-bit hash of several texts, in order. It notices change; it resists no attacker.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> i64 {
    parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed)).cast_signed()
}

/// Combines fingerprints so that their order does not matter.
pub fn unordered(fingerprints: impl IntoIterator<Item = i64>) -> i64 {
    fingerprints.into_iter().fold(0, i64::wrapping_add)
}

/// A fingerprint of short lines in any order. At a few bytes each, calling a hasher would cost the most.
pub fn unordered_lines(text: &str) -> i64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64| (hash ^ (hash >> 32)).wrapping_mul(ODD);
    let (mut rest, mut sum) = (text.as_bytes(), 0_u64);
    while !rest.is_empty() {
        let mut hash = ODD;
        loop {
            // Eight bytes at a time, with line feeds past the end.
            let padded = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(b'\n'));
            let word = u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
            let feeds = word ^ 0x0a0a_0a0a_0a0a_0a0a;
            let length = (feeds.wrapping_sub(0x0101_0101_0101_0101) & !feeds & 0x8080_8080_8080_8080)
                .trailing_zeros()
                / 8;
            hash = mix(hash ^ (word & u64::MAX.unbounded_shr(64 - length * 8)));
            rest = rest.get((length as usize + 1).min(8)..).unwrap_or_default();
            if length < 8 {
                break;
            }
        }
        sum = sum.wrapping_add(mix(mix(hash)));
    }
    sum.cast_signed()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::{sha256, sha256_each, unordered_lines};

    #[test]
    fn hashing_in_turn_gives_each_text_its_own_digest() {
        let bytes = (0..=255).cycle().take(1000).collect_vec();
        let texts = [1000, 0, 127, 128, 129, 256, 1].map(|length| &bytes[..length]);
        assert_eq!(sha256_each(&texts), texts.map(sha256));
    }

    #[test]
    fn lines_have_one_print_in_any_order_and_another_for_any_edit() {
        let lines = ["1.0", "12345678", "1:2.5.0-1+deb12u1", "é"];
        assert!(
            lines.iter().permutations(4).map(|order| unordered_lines(&order.iter().join("\n"))).all_equal()
        );
        let others = [
            "",
            "1.0",
            "1.1",
            "1.0\n1.1",
            "1.01.1",
            "0.1\n1.1",
            "12345678",
            "123456789",
            "12345678\n9",
            "1.0\n1.0",
        ];
        assert!(others.map(unordered_lines).iter().all_unique());
    }
}
