//! The custom resource types, the CRDs made from them, and the CRD that an XRD defines.
