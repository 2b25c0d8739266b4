//! The listeners on real sockets, and the certificates against a real verifier.
#![cfg(test)]

mod certificates;
mod listener;
