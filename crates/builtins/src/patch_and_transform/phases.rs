//! How releases without [`Change::OrderedPatches`] patch a child: one direction after another, and errors as warnings.
//!
//! Those releases leave out a child whose patch fails, which deletes it if it exists. That alone is not reproduced: such
//! a child is treated as later releases treat it.

use std::collections::BTreeMap;

use flatplane_object::gofmt::quote;

use super::{
    Child, Run,
    input::{Flow, Patch},
    patch::Failure,
    release::Change,
};

const PHASES: [Flow; 4] = [Flow::ToComposite, Flow::ToEnvironment, Flow::FromComposite, Flow::FromEnvironment];

impl Run<'_> {
    /// Whether the child is to be desired.
    pub(super) fn patch_in_phases<'p>(
        &mut self,
        child: &mut Child<'_>,
        patches: impl Iterator<Item = &'p Patch> + Clone,
    ) -> Result<bool, String> {
        let name = quote(child.key);
        let would_be_deleted = child.observed.is_some() && !self.children.contains_key(child.key);
        // For each of the child's fields, the index of the last patch that wrote it.
        let mut writers = BTreeMap::new();
        for phase in PHASES {
            let writes_child = matches!(phase, Flow::FromComposite | Flow::FromEnvironment);
            for (index, patch) in patches.clone().enumerate().filter(|(_, patch)| patch.flow() == Some(phase)) {
                match self.patch_child(child, patch) {
                    Ok(()) if writes_child => {
                        let field = patch.destination();
                        if let Some(later) = writers.insert(field, index).filter(|writer| *writer > index) {
                            let effect = format_args!(
                                "patches {field} of composed resource {name} out of order: the patch at index {index} \
                                 overwrites the one at index {later}"
                            );
                            self.release.met_bug(Change::OrderedPatches, effect);
                        }
                    }
                    Ok(()) => {}
                    Err(Failure::NotFound(_)) if patch.is_optional() => {}
                    Err(failure) if writes_child && would_be_deleted => {
                        let effect = format_args!(
                            "would delete composed resource {name} because a patch failed, but the built-in does not"
                        );
                        self.release.met_bug(Change::OrderedPatches, effect);
                        self.keep_despite(child, index, patch, &failure)?;
                    }
                    Err(failure) => {
                        self.warn(format!(
                            "cannot render {phase:?} patches for composed resource {name}: cannot apply the {} patch at \
                             index {index}: {}",
                            quote(patch.type_name()),
                            patch.explain(&failure)
                        ))?;
                        if writes_child {
                            return Ok(false);
                        }
                        break;
                    }
                }
            }
        }
        Ok(true)
    }
}
