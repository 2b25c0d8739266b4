//! Taking a cluster over from Crossplane: who runs it now, what stands in the way, and what a takeover would write.

mod obstacles;
mod peer;
mod report;

pub use self::{
    obstacles::{Obstacles, Site},
    peer::{Peer, Role},
    report::Report,
};
