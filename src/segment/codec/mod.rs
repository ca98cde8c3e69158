//! Encodings that do not depend on what a segment contains.

pub mod bit_stream;
pub mod bitmap;
pub mod bitset;
pub mod bytes;
pub mod checksum;
pub mod compact;
pub mod container;
pub mod corruption;
pub mod records;
pub mod table;
pub mod verifier;
