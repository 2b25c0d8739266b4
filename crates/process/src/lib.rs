//! Outside programs: getting pinned copies, and supervising them.

mod archive;
mod child;
pub mod conda;
mod download;
pub mod lock;
mod progress;
mod search;

pub use child::{Child, Exit, SpawnError};
pub use download::{Error as DownloadError, http_client};
pub use search::{find_in, find_on_path};
