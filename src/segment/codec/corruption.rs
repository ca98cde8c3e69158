//! The error of decoding bytes that violate the format.

use crate::error::Error;

/// Bytes that violate the format. It is pointer-sized, unlike [`Error`], because inner loops return it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::box_collection, reason = "`Box<str>` is two words")]
pub struct CorruptionError(Box<String>);

pub type DecodeResult<T> = Result<T, CorruptionError>;

impl CorruptionError {
    /// Takes a closure so that the formatting code stays out of the caller. Use [`corruption!`].
    #[cold]
    #[inline(never)]
    pub fn new(format_message: impl FnOnce() -> String) -> Self {
        Self(Box::new(format_message()))
    }
}

impl From<CorruptionError> for Error {
    fn from(error: CorruptionError) -> Self {
        Self::Damaged(*error.0)
    }
}

/// Creates a [`CorruptionError`] from `format!` arguments, which it captures by value.
macro_rules! corruption {
    ($($argument:tt)+) => {
        $crate::segment::codec::corruption::CorruptionError::new(move || format!($($argument)+))
    };
}
pub(crate) use corruption;
