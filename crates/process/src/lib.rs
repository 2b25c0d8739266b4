//! Outside programs: getting pinned copies, and supervising them.
