//! ManagedResourceDefinitions, which stand for a provider's CRDs, and the policies that activate them.

mod convert;
mod definition;
mod pattern;
mod policy;
mod protection;

pub use self::convert::convert;
pub(crate) use self::{definition::Definitions, policy::Policies};

const STATE: &[&str] = &["spec", "state"];
const ACTIVE: &str = "Active";

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_pattern(text: &str) {
    drop(pattern::compile(text));
}
