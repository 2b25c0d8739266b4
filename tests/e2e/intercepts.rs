//! `flatplane intercept`.

mod calls;
mod safety;
pub(crate) mod scene;
mod secrets;
