//! The command line: parse, wire up, print.

fn main() {}
