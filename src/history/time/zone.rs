//! Conversions between timestamps and civil time.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::sys::time::get_local_offset;

/// A time zone, represented as a function from a timestamp to its UTC offset.
#[derive(Clone, Copy)]
pub struct ZoneOffsets(pub fn(Timestamp) -> Offset);

impl ZoneOffsets {
    pub const LOCAL: Self = Self(get_local_offset);

    pub fn to_civil_time(self, timestamp: Timestamp) -> DateTime {
        (self.0)(timestamp).to_datetime(timestamp)
    }

    /// Returns the timestamp of `civil_time`: the earlier one in a fold, the later one in a gap.
    pub fn to_timestamp(self, civil_time: DateTime) -> Option<Timestamp> {
        // An offset transition near `civil_time` lies between these two bounds.
        let bounds = [Offset::MAX, Offset::MIN].map(|offset| offset.to_timestamp(civil_time).ok());
        let candidates =
            bounds.into_iter().filter_map(|bound| (self.0)(bound?).to_timestamp(civil_time).ok());
        candidates.filter(|&candidate| self.to_civil_time(candidate) >= civil_time).min()
    }
}

/// Converts `time` to the system time zone, which defines days for filters and statistics.
pub fn local_time(time: Timestamp) -> DateTime {
    ZoneOffsets::LOCAL.to_civil_time(time)
}
