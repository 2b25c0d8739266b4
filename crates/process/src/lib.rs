//! Outside programs: getting pinned copies, supervising and confining them.

mod archive;
mod cache;
mod child;
pub mod conda;
pub mod confine;
mod download;
pub mod lock;
pub mod pip;
mod progress;
mod search;

pub use cache::cache_dir;
pub use child::{Child, Exit, SpawnError};
pub use download::{Error as DownloadError, http_client};
pub use search::{find_in, find_on_path};
