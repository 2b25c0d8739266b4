//! Certificates, and the health and metrics listeners.
