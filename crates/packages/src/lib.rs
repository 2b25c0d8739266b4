//! Function packages, their revisions and the Lock.
