//! Evaluates KCL with its official library, in confined worker processes.
