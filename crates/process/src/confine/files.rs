//! Which files a confined process may open: Landlock.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, LandlockStatus, RestrictionStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, path_beneath_rules,
};

use super::Error;

/// From now on only `paths`, and what is under them, can be read or listed, and nothing can be written.
///
/// Landlock does not cover `stat`: whether a path exists, and its size, can still be learnt.
pub fn read_only(paths: &[impl AsRef<Path>]) -> Result<(), Error> {
    let status = restrict(paths).map_err(|error| Error::Landlock(error.to_string()))?;
    match (status.ruleset, status.landlock) {
        (RulesetStatus::NotEnforced, LandlockStatus::NotEnabled) => Err(Error::LandlockOff),
        (RulesetStatus::NotEnforced, _) => Err(Error::NoLandlock),
        // The first version covers reading. What later ones add is also refused by the system call filter.
        (RulesetStatus::PartiallyEnforced | RulesetStatus::FullyEnforced, _) => Ok(()),
    }
}

fn restrict(paths: &[impl AsRef<Path>]) -> Result<RestrictionStatus, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V5))?
        .create()?
        .add_rules(path_beneath_rules(paths, AccessFs::ReadFile | AccessFs::ReadDir))?
        .restrict_self()
}
