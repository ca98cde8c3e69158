//! Parses a commit as leniently as git does. gix rejects headers that are repeated, missing or out of
//! order, which imported histories have and `git log` traverses.

use gix::ObjectId;
use gix::actor::SignatureRef;
use gix::bstr::ByteSlice;

pub struct ParsedCommit<'a> {
    pub tree_id: ObjectId,
    /// The header lines after `tree`.
    headers: &'a [u8],
    pub message: &'a [u8],
}

impl<'a> ParsedCommit<'a> {
    /// Returns `None` if `bytes` does not start with a valid `tree` header.
    pub fn from_bytes(bytes: &'a [u8]) -> Option<Self> {
        let (headers, message) = bytes.split_once_str("\n\n").unwrap_or((bytes, b""));
        let (tree_line, headers) = headers.split_once_str("\n").unwrap_or((headers, b""));
        let tree_id = ObjectId::from_hex(tree_line.strip_prefix(b"tree ")?).ok()?;
        Some(Self { tree_id, headers, message })
    }

    /// Returns the parent IDs. As in git, only the `parent` headers directly after `tree` are
    /// parsed.
    pub fn parent_ids(&self) -> impl Iterator<Item = ObjectId> {
        self.headers
            .lines()
            .map_while(|line| ObjectId::from_hex(line.strip_prefix(b"parent ")?).ok())
    }

    pub fn parse_author_name(&self) -> Option<String> {
        Some(self.parse_signature(b"author ")?.name.to_string()).filter(|name| !name.is_empty())
    }

    /// Returns the committer's Unix timestamp.
    pub fn parse_commit_seconds(&self) -> Option<i64> {
        Some(self.parse_signature(b"committer ")?.seconds())
    }

    fn parse_signature(&self, header_prefix: &[u8]) -> Option<SignatureRef<'a>> {
        let value = self.headers.lines().find_map(|line| line.strip_prefix(header_prefix))?;
        SignatureRef::from_bytes(value).ok().map(|signature| signature.trim())
    }
}
