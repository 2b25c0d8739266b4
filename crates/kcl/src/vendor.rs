//! Dependencies that `kcl mod pkg --vendor` copied into a module.

use crate::{address::Address, lock::Lock, lookup::Lookup, manifest::Dependency, module::Module};

/// What stands for a dependency, at any depth, of a module that is run with `vendor`. Its address is the root's to open.
///
/// In this mode kpm takes each name's version from the root: from its kcl.mod, or else from its lock.
pub(crate) fn substitute(root: &Module, lock: &Lock, written: &Dependency) -> Option<Dependency> {
    if let Lookup::Module(_) = written.address.lookup {
        return None;
    }
    let declared = root.manifest.dependencies.iter().find(|declared| declared.name == written.name);
    let locked = lock.get(&written.name).and_then(|entry| entry.address.as_ref());
    let by_root = declared.map(|declared| &declared.address).into_iter().chain(locked);
    let by_root = by_root.into_iter().find(|address| address.lookup.revision().is_some());
    let chosen = by_root.unwrap_or(&written.address);
    let folder = format!("vendor/{}_{}", written.name, chosen.lookup.revision()?);
    let address = if matches!(root.bounds.optional(&root.folder.join(&folder), &folder), Ok(Some(_))) {
        Address::local(&folder, folder.as_str().into())
    } else {
        by_root?.clone()
    };
    let package = declared.unwrap_or(written).address.package.clone();
    Some(Dependency { address: Address { package, ..address }, ..written.clone() })
}
