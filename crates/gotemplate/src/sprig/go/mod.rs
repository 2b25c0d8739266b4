//! The behaviour of the Go libraries under sprig, on plain bytes and numbers. Nothing here knows of templates.

pub(super) mod base;
pub(super) mod case;
pub(super) mod decimal;
pub(super) mod number;
pub(super) mod path;
pub(super) mod text;
pub(super) mod time;
pub(super) mod unicode;
pub(super) mod url;
pub(super) mod words;
