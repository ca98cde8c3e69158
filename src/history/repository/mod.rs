//! Discovery of repositories, and the lifecycle of each one's index.

pub mod discovery;
mod index_location;
mod indexed;
mod listeners;

pub use indexed::{Deadline, IndexedRepository, RepositorySnapshot};
pub use listeners::{Listeners, is_inside_listener};
