//! The library API, called in-process.

mod compatibility;
mod concurrency;
mod errors;
mod lookup;
