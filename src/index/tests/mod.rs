//! Tests the index against a model, through updates, merges, crashes and corruption.

mod corruption;
mod crashes;
mod model;
mod updates;
