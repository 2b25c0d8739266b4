//! The Kubernetes that flatplane up starts, and the tests too.
