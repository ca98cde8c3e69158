//! An index with an older version is rebuilt, and one with a newer version is rejected.

use std::fs;

use xxhash_rust::xxh3::xxh3_64;

use crate::support::{CheckpointBuilder, SessionBuilder, TestRepo, make_checkpoint_id};

const FORMAT_OFFSET: usize = 8;
const UNICODE_OFFSET: usize = 16;
const BODY_OFFSET: usize = 24;
const CHECKSUM_LENGTH: usize = 4;
/// The name and the manifest offset of each version number.
const COMPONENTS: [(&str, usize); 4] =
    [("format", FORMAT_OFFSET), ("analyzer", 12), ("Unicode", UNICODE_OFFSET), ("decoder", 20)];

fn build_indexed_repo() -> TestRepo {
    let repo = TestRepo::with_prompts(&["cap the retries", "add jitter"]);
    repo.run_cli(&["index", "update"]).expect_success();
    repo
}

fn read_version(repo: &TestRepo, offset: usize) -> u32 {
    let manifest = fs::read(repo.index_directory().join("manifest")).unwrap();
    u32::from_le_bytes(*manifest[offset..].first_chunk().unwrap())
}

fn write_version(repo: &TestRepo, offset: usize, version: u32) {
    edit_manifest(repo, |manifest| {
        manifest[offset..offset + 4].copy_from_slice(&version.to_le_bytes());
    });
}

/// Applies `edit` to the manifest without its checksum, and appends a valid checksum.
fn edit_manifest(repo: &TestRepo, edit: impl FnOnce(&mut Vec<u8>)) {
    let path = repo.index_directory().join("manifest");
    let mut manifest = fs::read(&path).unwrap();
    manifest.truncate(manifest.len() - CHECKSUM_LENGTH);
    edit(&mut manifest);
    manifest.extend((xxh3_64(&manifest) as u32).to_le_bytes());
    fs::write(&path, manifest).unwrap();
}

/// Formats `version` as error messages do. The Unicode version, which packs three numbers, is
/// formatted as an empty string, so that only its presence is asserted.
fn format_version(offset: usize, version: u32) -> String {
    if offset == UNICODE_OFFSET { String::new() } else { version.to_string() }
}

#[track_caller]
fn assert_rebuilt_with_one_stderr_line(repo: &TestRepo) {
    let output = repo.run_cli(&["list", "--json"]);
    assert_eq!(output.stderr, "Rebuilding the index: the index was written by an older release.\n");
    assert_eq!(output.into_json()["total"], 2);
    assert_eq!(repo.run_cli(&["list", "--json"]).stderr, "");
}

#[test]
fn index_of_each_older_format_is_rebuilt() {
    let repo = build_indexed_repo();
    let (expected_turns, current_format) =
        (repo.export_turns(), read_version(&repo, FORMAT_OFFSET));
    assert!(current_format > 2);
    for older_format in 1..current_format {
        write_version(&repo, FORMAT_OFFSET, older_format);
        if older_format <= 2 {
            // These formats have no Unicode and decoder versions.
            edit_manifest(&repo, |manifest| drop(manifest.drain(UNICODE_OFFSET..BODY_OFFSET)));
        }
        assert_rebuilt_with_one_stderr_line(&repo);
        assert_eq!(repo.export_turns(), expected_turns);
        assert_eq!(repo.read_index_status()["format_version"], current_format);
    }
}

#[test]
fn index_with_any_older_version_is_rebuilt() {
    let repo = build_indexed_repo();
    for (component, offset) in COMPONENTS {
        let current_version = read_version(&repo, offset);
        write_version(&repo, offset, current_version - 1);
        assert_rebuilt_with_one_stderr_line(&repo);
        assert_eq!(read_version(&repo, offset), current_version, "{component}");
    }
}

#[test]
fn index_with_any_newer_version_is_rejected_unmodified_until_rebuild() {
    for (component, offset) in COMPONENTS {
        let repo = build_indexed_repo();
        let current_version = read_version(&repo, offset);
        write_version(&repo, offset, current_version + 1);
        // A pending change, so that a refresh would write.
        let session = SessionBuilder::new("s-2").add_prompt("remove the lock");
        repo.write_checkpoint(
            &CheckpointBuilder::new(&make_checkpoint_id(1)).add_session(&session),
        );
        let original_files = repo.read_index_files();

        let [found, supported] =
            [current_version + 1, current_version].map(|version| format_version(offset, version));
        let commands = "search retry|list|stats|export|show s-1|why a.rs|index update|index status|\
            index verify|index compact|index merge";
        for command in commands.split('|') {
            let message = repo.run_cli(&Vec::from_iter(command.split(' '))).expect_failure(1);
            assert!(
                message.contains(&format!("{component} version {found}"))
                    && message.contains(&format!("supports version {supported}"))
                    && message.contains("index rebuild"),
                "{command}: {message}"
            );
            assert!(repo.read_index_files() == original_files, "`{command}` modified the index");
        }

        assert_eq!(repo.run_json(&["index", "rebuild"])["turns"], 3);
        assert_eq!(read_version(&repo, offset), current_version);
        repo.assert_index_valid();
    }
}
