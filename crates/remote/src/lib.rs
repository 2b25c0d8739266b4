//! Functions reached over gRPC.
