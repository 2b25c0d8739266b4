//! The chart and packages on a node with real Pods. `scripts/test-pods` provides the node and runs these tests.
//!
//! They share one installation of the chart. Those in `whole` change it or need it quiet, and take turns. Each
//! in `takeover` needs a cluster of its own.

mod configurations;
mod endpoints;
mod engine;
mod functions;
mod install;
mod intercepts;
mod node;
mod outside;
mod packages;
mod providers;
mod proxy;
mod source;
mod takeover;
mod whole;
