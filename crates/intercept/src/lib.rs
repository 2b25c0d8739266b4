//! The messages of an intercept, and the client that answers them.
