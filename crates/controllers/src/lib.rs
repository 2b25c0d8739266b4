//! One module per kind: definitions, revisions and composites.
