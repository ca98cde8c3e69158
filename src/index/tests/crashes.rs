//! Injects a failure into each file system call of an operation, one call at a time.

use std::assert_matches;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::model::{
    IndexModel, LARGE_SEGMENT_SIZE, create_directory, generate_relinked_turns, read_files,
};
use crate::error::{Error, Result};
use crate::index::file_system::{FileSystem, OsFileSystem};
use crate::index::{IndexDirectory, IndexSnapshot, compact_index};
use crate::search::naive::InputGenerator;
use crate::sys::fs::FileStatus;

#[derive(Clone, Copy, Debug, PartialEq)]
enum WriteFault {
    /// Every later call fails.
    ProcessKilled,
    /// In addition, unsynced file contents are lost.
    UnsyncedDataLost,
    /// In addition, all unsynced directory changes except the last are lost, since they can persist
    /// in any order.
    UnsyncedEntriesLost,
    /// Later writes and syncs fail, and other calls succeed.
    DiskFull,
}

#[derive(Default)]
struct FileSystemJournal {
    call_count: usize,
    /// The inode of the file that was created last, until it is synced. Files are written one at a time.
    last_created: Option<u64>,
    unsynced_inodes: Vec<u64>,
    /// Each path that changed since the directory was synced, with its previous contents.
    unsynced_entries: Vec<(PathBuf, Option<Vec<u8>>)>,
}

struct FaultyFileSystem {
    fault: WriteFault,
    successful_call_count: usize,
    journal: Mutex<FileSystemJournal>,
}

fn read_inode(path: &Path) -> u64 {
    FileStatus::read(path).unwrap().file_id
}

impl FaultyFileSystem {
    fn record_call(
        &self,
        needs_space: bool,
        update_journal: impl FnOnce(&mut FileSystemJournal),
    ) -> io::Result<()> {
        let journal = &mut *self.journal.lock().unwrap();
        journal.call_count += 1;
        if journal.call_count > self.successful_call_count
            && (needs_space || self.fault != WriteFault::DiskFull)
        {
            return Err(io::ErrorKind::StorageFull.into());
        }
        update_journal(journal);
        Ok(())
    }

    fn record_entry_change(&self, path: &Path) -> io::Result<()> {
        self.record_call(false, |journal| {
            journal.unsynced_entries.push((path.into(), fs::read(path).ok()))
        })
    }

    fn simulate_power_loss(&self, directory: &IndexDirectory) {
        let journal = &mut *self.journal.lock().unwrap();
        for path in read_files(directory).into_keys() {
            if journal.unsynced_inodes.contains(&read_inode(&path)) {
                fs::write(path, "").unwrap();
            }
        }
        if self.fault == WriteFault::UnsyncedEntriesLost {
            for (path, contents) in journal.unsynced_entries.iter().rev().skip(1) {
                fs::remove_file(path).ok();
                contents.iter().for_each(|contents| fs::write(path, contents).unwrap());
            }
        }
    }
}

impl FileSystem for FaultyFileSystem {
    fn create_file(&self, path: &Path) -> io::Result<File> {
        self.record_entry_change(path)?;
        let (file, journal) = (OsFileSystem.create_file(path)?, &mut *self.journal.lock().unwrap());
        journal.last_created = Some(read_inode(path));
        journal.unsynced_inodes.extend(journal.last_created);
        Ok(file)
    }

    fn write_bytes(&self, file: &File, bytes: &[u8]) -> io::Result<usize> {
        let write_partially = |_: &_| _ = OsFileSystem.write_bytes(file, &bytes[..bytes.len() / 2]);
        self.record_call(true, |_| {}).inspect_err(write_partially)?;
        OsFileSystem.write_bytes(file, bytes)
    }

    fn sync_file(&self, _: &File) -> io::Result<()> {
        self.record_call(true, |journal| {
            let synced_inode = journal
                .last_created
                .take()
                .expect("last_created must be set when a file is synced");
            journal.unsynced_inodes.retain(|&inode| inode != synced_inode);
        })
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        self.record_call(false, |journal| journal.unsynced_entries.clear())
    }

    fn rename_file(&self, old_path: &Path, new_path: &Path) -> io::Result<()> {
        self.record_entry_change(new_path)
            .and_then(|()| OsFileSystem.rename_file(old_path, new_path))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.record_entry_change(path).and_then(|()| OsFileSystem.remove_file(path))
    }
}

/// Runs `operation`, which also updates the model, with each fault at each file system call. A
/// metadata value of `padding_size` bytes is written to the index first.
fn assert_operation_is_atomic(
    padding_size: usize,
    operation: impl Fn(&IndexDirectory, &mut IndexModel) -> Result<()>,
) {
    let ((_parent, directory), mut old_model) = (create_directory(), IndexModel::default());
    let generator = &mut InputGenerator::new(b"a");
    old_model.apply_random_update(&directory, generator, 60).unwrap();
    old_model
        .put_turns(
            &directory,
            &Vec::from_iter((0..9).map(|_| generator.generate_turn(8))),
            padding_size,
        )
        .unwrap();
    old_model.apply_random_update(&directory, generator, 3).unwrap();
    let (original_files, mut new_model) = (read_files(&directory), old_model.clone());
    operation(&directory, &mut new_model).unwrap();

    for fault in [
        WriteFault::ProcessKilled,
        WriteFault::UnsyncedDataLost,
        WriteFault::UnsyncedEntriesLost,
        WriteFault::DiskFull,
    ] {
        for successful_call_count in 0.. {
            let case = format!("{fault:?} after {successful_call_count} calls");
            read_files(&directory).keys().for_each(|path| fs::remove_file(path).unwrap());
            original_files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
            let file_system = Arc::new(FaultyFileSystem {
                fault,
                successful_call_count,
                journal: Mutex::default(),
            });
            let mut faulty_directory = directory.clone();
            faulty_directory.file_system = file_system.clone();
            let result = operation(&faulty_directory, &mut old_model.clone());
            assert_matches!(result, Ok(()) | Err(Error::IndexWrite { .. }), "{case}");
            if matches!(fault, WriteFault::UnsyncedDataLost | WriteFault::UnsyncedEntriesLost) {
                file_system.simulate_power_loss(&directory);
            }
            let mut model = IndexModel::from_directory(&directory).unwrap();
            assert!(model == old_model || model == new_model, "{case}");

            model.apply_random_update(&directory, generator, 9).unwrap();
            assert!(IndexModel::from_directory(&directory).unwrap() == model, "{case}");
            let snapshot = IndexSnapshot::open(&directory).unwrap();
            let listed_count = snapshot.readers.iter().flat_map(|reader| reader.files()).count();
            let is_lock_file =
                |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "lock");
            let file_count =
                read_files(&directory).keys().filter(|path| !is_lock_file(path)).count();
            assert_eq!(
                file_count,
                listed_count + 1,
                "{case}: file_count includes files that the manifest does not list"
            );
            if file_system.journal.lock().unwrap().call_count <= successful_call_count {
                assert!(
                    successful_call_count > 3,
                    "successful_call_count is {successful_call_count}, expected more than 3"
                );
                break;
            }
        }
    }
}

#[test]
fn interrupted_update_is_atomic() {
    assert_operation_is_atomic(0, |directory, model| {
        model.apply_random_update(directory, &mut InputGenerator::new(b"b"), 25)
    });
}

#[test]
fn interrupted_link_update_is_atomic() {
    assert_operation_is_atomic(LARGE_SEGMENT_SIZE, |directory, model| {
        let turns = generate_relinked_turns(model, &mut InputGenerator::new(b"b"), 25);
        model.put_turns(directory, &turns, LARGE_SEGMENT_SIZE)?;
        assert!(
            IndexSnapshot::open(directory)?
                .manifest
                .segments
                .iter()
                .any(|meta| meta.link_updates_file.is_some())
        );
        Ok(())
    });
}

#[test]
fn interrupted_merge_loses_no_data() {
    assert_operation_is_atomic(LARGE_SEGMENT_SIZE, |directory, _| compact_index(directory));
}
