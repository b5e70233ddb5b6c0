//! Test data, and the host's model of what the kernels compute.

/// Bytes that differ with the seed and have no short period.
pub fn noise(length: usize, seed: u64) -> Vec<u8> {
    const PRIME: usize = 65_521;
    let mut bytes = vec![0; length.min(PRIME)];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    while bytes.len() < length {
        bytes.extend_from_within(..PRIME.min(length - bytes.len()));
    }
    bytes
}

pub fn counting(first: u32, length: usize) -> Vec<u32> {
    (first..).take(length).collect()
}

/// `MIX` in `prelude.h`.
pub fn mix(state: u32, value: u32) -> u32 {
    (state ^ value).wrapping_mul(16_777_619).wrapping_add(1)
}

pub fn mix_all(state: u32, values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(state, mix)
}
