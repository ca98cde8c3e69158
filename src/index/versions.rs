//! The versions that determine the contents of an index.

use std::cmp::Ordering;
use std::path::Path;

use crate::error::{Error, Result};
use crate::segment::FORMAT_VERSION;
use crate::segment::bytes::ByteReader;
use crate::text::{ANALYZER_VERSION, UNICODE_VERSION};

const UNICODE_COMPONENT: &str = "Unicode";

/// The name and version of each component, in order of precedence. The order is total, so two
/// releases never alternately rebuild the same index.
#[derive(Clone, Copy)]
pub struct IndexVersions([(&'static str, u32); 4]);

impl IndexVersions {
    pub fn new(decoder_version: u32) -> Self {
        let (major, minor, update) = UNICODE_VERSION;
        Self([
            ("format", FORMAT_VERSION),
            ("analyzer", ANALYZER_VERSION),
            (UNICODE_COMPONENT, u32::from_be_bytes([0, major, minor, update])),
            ("decoder", decoder_version),
        ])
    }

    pub fn write_to(self, output: &mut Vec<u8>) {
        output.extend(self.0.iter().flat_map(|(_, version)| version.to_le_bytes()));
    }

    /// Reads the versions of the index at `index_path` from `input`. Fails at the first version
    /// that differs from `self`, since another format may not store the remaining versions.
    pub fn check_against(self, input: &mut ByteReader<'_>, index_path: &Path) -> Result<()> {
        for (component, supported) in self.0 {
            let found = u32::from_le_bytes(input.read_array()?);
            match found.cmp(&supported) {
                Ordering::Equal => {}
                Ordering::Less => return Err(Error::OtherVersion),
                Ordering::Greater => {
                    let [found, supported] =
                        [found, supported].map(|version| format_version(component, version));
                    return Err(Error::NewerVersion {
                        path: index_path.into(),
                        component,
                        found,
                        supported,
                    });
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn format_version(component: &str, version: u32) -> String {
    match version.to_be_bytes() {
        [_, major, minor, update] if component == UNICODE_COMPONENT => {
            format!("{major}.{minor}.{update}")
        }
        _ => version.to_string(),
    }
}
