//! The inverted index: the term dictionary, and each term's posting lists, positions and surface forms.

pub mod dictionary;
pub mod fst_reader;
pub mod impact;
pub mod positions;
pub mod surface_forms;
pub mod term;
pub mod term_writer;
