//! The built-ins, through the `Function` trait.
#![cfg(test)]

mod beyond_upstream;
mod kcl;
mod recorded;
mod releases;
mod selecting;
mod sequencing;
mod templating;
mod wire;
