//! The variables that the parser has seen declared.

use std::collections::HashMap;

use super::tree::Variable;

/// The scope within one template's body.
///
/// It only catches misspellings. As in Go, a name is bound when the template runs, since a declaration that the parser
/// has seen may not have been executed.
#[derive(Default)]
pub(super) struct Scope<'s> {
    /// Each name's id, and how many entries of `declared` have it.
    names: HashMap<&'s str, (usize, usize)>,
    declared: Vec<&'s str>,
    /// How many `range` bodies are open.
    pub(super) loops: usize,
}

impl<'s> Scope<'s> {
    pub(super) fn declare(&mut self, name: &'s str) -> Variable {
        let fresh = if name == "$" { Variable::ROOT } else { self.names.len() + 1 };
        let (id, count) = self.names.entry(name).or_insert((fresh, 0));
        *count += 1;
        self.declared.push(name);
        Variable { id: *id, name: name.into() }
    }

    pub(super) fn find(&self, name: &str) -> Option<Variable> {
        let id = if name == "$" { Variable::ROOT } else { self.names.get(name).filter(|(_, count)| *count > 0)?.0 };
        Some(Variable { id, name: name.into() })
    }

    pub(super) fn mark(&self) -> usize {
        self.declared.len()
    }

    /// Forgets what was declared since `mark`.
    pub(super) fn release(&mut self, mark: usize) {
        for name in self.declared.drain(mark..) {
            self.names.entry(name).and_modify(|(_, count)| *count -= 1);
        }
    }
}
