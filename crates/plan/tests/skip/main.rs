//! The rule that skips an apply, held against what a real API server does.
//!
//! `FLATPLANE_TEST_SEED` and `FLATPLANE_TEST_CASES` choose the random histories. Case N of seed S is case 0 of seed
//! S + N. `FLATPLANE_TEST_VERBOSE` prints each needless apply that the rule did not see through.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod edit;
mod examples;
mod fingerprint;
mod histories;
mod server;
mod subject;

use server::Server;

/// One test, as its parts share a cluster.
#[tokio::test]
async fn the_rule_agrees_with_the_api_server() {
    let subjects = subject::load();
    let server = Server::start(&subjects).await;
    examples::ordinary_objects_rest(&server, &subjects).await;
    examples::edge_cases_get_their_verdicts(&server).await;
    examples::a_recursive_schema_is_followed(&server).await;
    histories::verdicts_are_sound(&server, &subjects).await;
    server.stop().await;
}
