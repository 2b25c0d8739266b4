//! The Store, its index, the Queue, the Executor and leader election.
