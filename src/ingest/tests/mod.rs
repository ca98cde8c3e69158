//! Model tests of refreshes under injected read failures.

mod fixture;
mod memory_store;
mod read_failures;
