//! A repository's own config file. Included, global and system files are not read.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gix::bstr::BString;
use gix::config::file::Metadata;

use super::command::GitCommand;
use crate::error::Result;
use crate::read::{self, ReadError, ReadResult};
use crate::sys::fs::path_from_bytes;

pub struct GitConfig(gix::config::File);

impl GitConfig {
    pub fn read(common_dir: &Path) -> ReadResult<Self> {
        let path = common_dir.join("config");
        let contents = read::read_file(&path)?.unwrap_or_default();
        let metadata = Metadata::from(gix::config::Source::Local);
        gix::config::File::from_bytes_no_includes(&contents, metadata, Default::default())
            .map(Self)
            .map_err(|error| ReadError::from_gix(path.display(), &error))
    }

    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.0.boolean(key), Ok(Some(true)))
    }

    pub fn is_false(&self, key: &str) -> bool {
        matches!(self.0.boolean(key), Ok(Some(false)))
    }

    pub fn get_integer(&self, key: &str) -> Option<i64> {
        self.0.integer(key).ok().flatten()
    }

    /// Returns the names of the keys in `section`.
    pub fn list_names(&self, section: &str) -> Vec<String> {
        let sections = self.0.sections_by_name(section).into_iter().flatten();
        sections
            .flat_map(|section| Vec::from_iter(section.value_names().map(|name| name.to_string())))
            .collect()
    }

    /// Returns whether the value of `key` is `expected`, ignoring ASCII case.
    pub fn has_value(&self, key: &str, expected: &str) -> bool {
        self.0.string(key).is_some_and(|value| value.eq_ignore_ascii_case(expected.as_bytes()))
    }

    /// Returns every value of the multi-valued `key`, in file order.
    pub fn get_values(&self, key: &str) -> Vec<BString> {
        self.0.strings(key).unwrap_or_default()
    }

    pub fn get_paths(&self, key: &str) -> Vec<PathBuf> {
        self.get_values(key).iter().map(|value| path_from_bytes(value).into()).collect()
    }
}

/// Runs `git config` with `options` and `values` on the config file in `common_dir`.
pub fn edit_config(common_dir: &Path, options: &[&str], values: &[&OsStr]) -> Result<()> {
    let command = GitCommand::with_git_dir(common_dir).args(["config", "--local"]);
    command.args(options).args(values).run().map(drop)
}
