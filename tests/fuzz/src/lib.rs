//! A fuzz target for each parser of ours. None may panic, hang or run out of memory, and what one prints it reads back.
#![allow(clippy::indexing_slicing, clippy::unwrap_used, reason = "a target fails by panicking")]

mod files;
mod functions;
mod host;
mod keys;
mod seeds;
mod text;

/// Something to run on any bytes.
pub struct Target {
    /// What `scripts/fuzz` calls it.
    pub name: &'static str,
    /// Panics if the input shows a fault.
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: &[Target] = &[
    text::YAML,
    text::YAML_V3,
    text::FIELD_PATH,
    text::SCALARS,
    text::PRINTF,
    text::REGEXP,
    text::CEL,
    text::MANAGED_FIELDS,
    functions::TEMPLATE,
    keys::KEYS,
    functions::BUILTINS,
    functions::PROTOBUF,
    functions::KCL,
    functions::KCL_OUTPUT,
    functions::BUNDLE,
    files::REGISTRY,
    files::ARCHIVE,
    files::CHART,
    files::PACKAGE,
    #[cfg(target_os = "linux")]
    files::PACKET,
];

/// The input as `N` texts, cut at its first NULs.
fn texts<const N: usize>(input: &[u8]) -> [String; N] {
    let mut parts = input.splitn(N, |byte| *byte == 0);
    std::array::from_fn(|_| String::from_utf8_lossy(parts.next().unwrap_or_default()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_has_seeds_and_survives_them() {
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{} has no seeds", target.name);
            seeds.iter().step_by(seeds.len().div_ceil(50)).for_each(|seed| (target.run)(seed));
        }
    }
}
