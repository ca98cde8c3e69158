use std::assert_matches;
use std::path::Path;

use proptest::prelude::*;

use super::model::{
    IndexModel, LARGE_SEGMENT_SIZE, create_directory, generate_relinked_turns, read_files,
};
use crate::error::Error;
use crate::index::directory::LockKind;
use crate::index::merge::PendingMerge;
use crate::index::{
    IndexDirectory, IndexSnapshot, IndexStore, IndexUpdate, IndexWriter, compact_index,
    find_corruption, is_merge_due, run_due_merges,
};
use crate::model::Turn;
use crate::search::naive::{InputGenerator, compare_index_with_scan};
use crate::testing::build_seeded_config;

fn assert_index_matches_model(
    directory: &IndexDirectory,
    model: &IndexModel,
    generator: &mut InputGenerator<'_>,
) {
    assert!(IndexModel::from_directory(directory).unwrap() == *model);
    let snapshot = IndexSnapshot::open(directory).unwrap();
    assert_eq!(find_corruption(&snapshot).unwrap(), [""; 0]);
    compare_index_with_scan(generator, &snapshot.open_segments().unwrap(), model.turns.values(), 8);
}

proptest! {
    #![proptest_config(build_seeded_config(12))]

    #[test]
    fn index_matches_model_after_any_updates_and_merges(seed: [u8; 8]) {
        let ((_parent, directory), mut model) = (create_directory(), IndexModel::default());
        let generator = &mut InputGenerator::new(&seed);
        for _ in 0..14 {
            let (snapshot, change_count) = (IndexSnapshot::open(&directory)?, generator.choose_from(&[0, 2, 30]));
            let segment_count = snapshot.readers.len();
            match generator.generate_index(8) {
                0 if segment_count > 0 => compact_index(&directory)?,
                1 => run_due_merges(&directory)?,
                2 | 3 if segment_count > 0 => {
                    // An update is published while a background merge runs.
                    let _merge_lock = directory.acquire_lock(LockKind::Merge)?;
                    let start = generator.generate_index(segment_count);
                    let merge = PendingMerge::write_output(&directory, &snapshot, start..segment_count.min(start + 2))?;
                    model.apply_random_update(&directory, generator, change_count)?;
                    merge.publish_output(&IndexWriter::acquire(&directory)?)?;
                }
                _ => model.apply_random_update(&directory, generator, change_count)?,
            }
            assert_index_matches_model(&directory, &model, generator);
        }
    }
}

fn build_large_segment(
    directory: &IndexDirectory,
    generator: &mut InputGenerator<'_>,
) -> IndexModel {
    let (mut model, turns) =
        (IndexModel::default(), Vec::from_iter((0..300).map(|_| generator.generate_turn(6))));
    model.put_turns(directory, &turns, LARGE_SEGMENT_SIZE).unwrap();
    model
}

fn relink_turns(
    directory: &IndexDirectory,
    model: &mut IndexModel,
    generator: &mut InputGenerator<'_>,
    count: usize,
) {
    let turns = generate_relinked_turns(model, generator, count);
    model.put_turns(directory, &turns, LARGE_SEGMENT_SIZE).unwrap();
}

fn count_link_files(directory: &IndexDirectory) -> usize {
    read_files(directory)
        .keys()
        .filter(|path| path.extension().is_some_and(|extension| extension == "links"))
        .count()
}

#[test]
fn relinking_adds_no_docs_and_is_visible_to_searches() {
    let ((_parent, directory), generator) = (create_directory(), &mut InputGenerator::new(b""));
    let mut model = build_large_segment(&directory, generator);
    for _ in 0..12 {
        let generation = IndexSnapshot::open(&directory).unwrap().generation();
        relink_turns(&directory, &mut model, generator, 10);
        let snapshot = IndexSnapshot::open(&directory).unwrap();
        let segments = snapshot.open_segments().unwrap();
        let counts =
            segments.iter().map(|segment| (segment.reader.doc_count(), segment.deleted_docs.len()));
        assert_eq!(Vec::from_iter(counts), [(300, 0), (0, 0)]);
        assert_eq!((snapshot.generation(), count_link_files(&directory)), (generation + 1, 1));
        assert_index_matches_model(&directory, &model, generator);
    }
    assert!(is_merge_due(&directory, &IndexSnapshot::open(&directory).unwrap()).unwrap());
    run_due_merges(&directory).unwrap();
    assert_eq!(count_link_files(&directory), 0);
    assert_index_matches_model(&directory, &model, generator);
}

#[test]
fn background_merge_retains_links_updated_while_it_runs() {
    let ((_parent, directory), generator) = (create_directory(), &mut InputGenerator::new(b""));
    let mut model = build_large_segment(&directory, generator);
    relink_turns(&directory, &mut model, generator, 10);
    let merge_lock = directory.acquire_lock(LockKind::Merge).unwrap();
    let snapshot = IndexSnapshot::open(&directory).unwrap();
    let merge = PendingMerge::write_output(&directory, &snapshot, 0..1).unwrap();
    relink_turns(&directory, &mut model, generator, 10);
    merge.publish_output(&IndexWriter::acquire(&directory).unwrap()).unwrap();
    drop(merge_lock);

    assert_ne!(
        IndexSnapshot::open(&directory).unwrap().segment_ids().next(),
        snapshot.segment_ids().next()
    );
    assert_index_matches_model(&directory, &model, generator);
    compact_index(&directory).unwrap();
    assert_eq!(count_link_files(&directory), 0);
    assert_index_matches_model(&directory, &model, generator);
}

#[test]
fn update_with_unchanged_contents_modifies_no_file() {
    let ((_parent, directory), mut model) = (create_directory(), IndexModel::default());
    model.apply_random_update(&directory, &mut InputGenerator::new(b""), 40).unwrap();
    let (expected_files, base) = (read_files(&directory), IndexSnapshot::open(&directory).unwrap());
    let update = IndexUpdate::new(&directory, &base);
    model.turns.values().for_each(|turn| update.put_turn(turn).unwrap());
    model.metadata.iter().for_each(|(key, value)| update.put_metadata(key, Some(value)).unwrap());
    update.commit(&IndexWriter::acquire(&directory).unwrap(), Vec::new()).unwrap();
    assert!(read_files(&directory) == expected_files);
}

#[test]
fn snapshot_stays_readable_after_its_files_are_removed() {
    let ((_parent, directory), mut model) = (create_directory(), IndexModel::default());
    let generator = &mut InputGenerator::new(b"");
    model.apply_random_update(&directory, generator, 60).unwrap();
    let (snapshot, expected) = (IndexSnapshot::open(&directory).unwrap(), model.clone());
    model.apply_random_update(&directory, generator, 60).unwrap();
    compact_index(&directory).unwrap();
    assert!(
        snapshot.readers.iter().flat_map(|reader| reader.files()).all(|file| !file.path().exists())
    );
    for (id, turn) in expected.turns {
        assert_eq!(snapshot.get_turn(id).unwrap(), Some(turn));
    }
}

#[test]
fn open_distinguishes_older_and_newer_decoder_versions() {
    let (parent, _) = create_directory();
    let open_directory =
        |path: &Path, decoder_version| IndexDirectory::new(path.into(), decoder_version);
    IndexModel::default()
        .put_turns(&open_directory(parent.path(), 2), &[Turn::default()], 0)
        .unwrap();
    let open_error = |version| IndexSnapshot::open(&open_directory(parent.path(), version)).err();
    assert_matches!(open_error(2), None);
    assert_matches!(open_error(3), Some(Error::OtherVersion));
    assert_matches!(
        open_error(1),
        Some(Error::NewerVersion { component: "decoder", found, supported, .. }) if found == "2" && supported == "1"
    );
}
