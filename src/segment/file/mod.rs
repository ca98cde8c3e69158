//! The container format of segment files: tagged sections, page checksums and a footer.

mod footer;
mod reader;
mod section;
mod writer;

pub use footer::FORMAT_VERSION;
pub use reader::SectionedFile;
pub use section::Section;
pub use writer::{SectionWriter, WriteError};
