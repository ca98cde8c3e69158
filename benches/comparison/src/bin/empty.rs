//! An empty program, the baseline for process startup time.

fn main() {}
