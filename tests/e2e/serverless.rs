//! Source functions under `up --serverless`, where no Pod runs. Those with real Pods are in `pods`.

mod authors;
mod bundles;
mod commands;
mod functions;
pub(crate) mod site;
mod triggers;
