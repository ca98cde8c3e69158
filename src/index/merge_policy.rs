//! Selects the segments to merge. Only adjacent segments merge, because the metadata entries of a
//! newer segment override those of an older one.
//!
//! The newest segments, up to [`MAX_INLINE_MERGE_SIZE`] in total, merge within an update. The older
//! ones merge in the background.

use std::ops::Range;

use crate::segment::SegmentView;

/// The maximum number of bytes that an update merges inline, which takes about ten milliseconds.
const MAX_INLINE_MERGE_SIZE: u64 = 768 << 10;
/// A segment is not merged while its size exceeds the total size of all newer segments by this
/// factor, so the segment count is logarithmic in the index size.
const SIZE_RATIO: u64 = 4;
/// The minimum effective segment size. Rewriting this many bytes costs less than opening one more
/// file in every search.
const FLOOR_SEGMENT_SIZE: u64 = 32 << 10;
/// A segment is rewritten when the fraction of its docs that are deleted or have updated links
/// exceeds the reciprocal of this value.
const STALE_DOC_DIVISOR: usize = 10;
/// The maximum number of link updates per segment. It bounds the time to rewrite the link update
/// file, which happens whenever the segment's links change.
const MAX_LINK_UPDATES: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
pub struct SegmentStats {
    size: u64,
    needs_rewrite: bool,
    has_removed_text: bool,
}

impl SegmentStats {
    pub fn new(
        segment: &SegmentView<'_>,
        link_update_count: usize,
        has_removed_text: bool,
    ) -> Self {
        let stale_doc_count = segment.deleted_docs.len() + link_update_count;
        let needs_rewrite = stale_doc_count * STALE_DOC_DIVISOR
            > segment.reader.doc_count() as usize
            || link_update_count > MAX_LINK_UPDATES;
        Self { size: segment.reader.size(), needs_rewrite, has_removed_text }
    }
}

/// Returns the index in `segments` of the oldest segment to merge inline with an update of
/// `update_size` bytes. All newer segments are merged too.
pub fn select_inline_merge(segments: &[SegmentStats], update_size: u64) -> usize {
    let background_count = count_background_segments(segments, update_size);
    background_count
        + find_merge_start(&segments[background_count..], update_size.max(FLOOR_SEGMENT_SIZE))
}

/// Returns the segments of a background merge, if one is due.
pub fn select_background_merge(segments: &[SegmentStats]) -> Option<Range<usize>> {
    // Removed text must be erased without waiting for the next update, even in the newest segments.
    let erased_count =
        segments.iter().rposition(|segment| segment.has_removed_text).map_or(0, |index| index + 1);
    let background_count = count_background_segments(segments, 0).max(erased_count);
    Some(find_merge_start(&segments[..background_count], 0)..background_count)
        .filter(|range| !range.is_empty())
}

fn count_background_segments(segments: &[SegmentStats], mut newer_size: u64) -> usize {
    let exceeds_inline_size = |segment: &SegmentStats| {
        newer_size += segment.size;
        newer_size > MAX_INLINE_MERGE_SIZE
    };
    segments.iter().rposition(exceeds_inline_size).map_or(0, |index| index + 1)
}

fn find_merge_start(segments: &[SegmentStats], mut newer_size: u64) -> usize {
    let mut start = segments.len();
    for (index, segment) in segments.iter().enumerate().rev() {
        if segment.needs_rewrite
            || segment.has_removed_text
            || segment.size < SIZE_RATIO * newer_size
        {
            start = index;
        }
        newer_size += segment.size;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the size of the merged segment.
    fn simulate_merge(
        segments: &mut Vec<SegmentStats>,
        range: Range<usize>,
        update_size: u64,
    ) -> u64 {
        let size =
            update_size + segments[range.clone()].iter().map(|segment| segment.size).sum::<u64>();
        segments
            .splice(range, [SegmentStats { size, needs_rewrite: false, has_removed_text: false }]);
        size
    }

    #[test]
    fn policy_bounds_segment_count_and_write_amplification() {
        const UPDATE_SIZE: u64 = 10 << 10;
        let (mut segments, mut background_size) = (Vec::new(), 0);
        for _ in 0..100_000 {
            let inline_range = select_inline_merge(&segments, UPDATE_SIZE)..segments.len();
            assert!(
                simulate_merge(&mut segments, inline_range, UPDATE_SIZE) <= MAX_INLINE_MERGE_SIZE
            );
            while let Some(range) = select_background_merge(&segments) {
                background_size += simulate_merge(&mut segments, range, 0);
            }
            assert!(segments.len() <= 9, "{segments:?}");
        }
        assert!(background_size < 20 * 100_000 * UPDATE_SIZE, "{background_size}");
    }

    #[test]
    fn policy_selects_single_segment_above_stale_doc_ratio() {
        let build_stats =
            |size| SegmentStats { size, needs_rewrite: true, has_removed_text: false };
        assert_eq!(select_background_merge(&[build_stats(1 << 30)]), Some(0..1));
        assert_eq!(select_inline_merge(&[build_stats(1 << 30), build_stats(500 << 10)], 0), 1);
    }
}
