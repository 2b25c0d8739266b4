//! KCL programs: their sources, modules and dependencies.
