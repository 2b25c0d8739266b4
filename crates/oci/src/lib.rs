//! Registries: trust and credentials per registry, and a content-addressed cache.
