//! The bytes of an imported file that gave no entry. The store keeps them, so that nothing is lost.

use serde::Serialize;

use crate::base::{Result, compression};

/// Bytes that an import could not take as they were.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// The line of the file that they were on.
    pub line: u32,
    /// Exactly as found, after conversion from UTF-16.
    pub bytes: Vec<u8>,
}

/// [`Unreadable`] bytes in the form in which they wait in memory and are stored.
#[derive(Debug, Clone)]
pub(crate) struct CompressedUnreadable {
    pub line: u32,
    pub compressed: Vec<u8>,
}

impl CompressedUnreadable {
    pub fn new(line: u32, bytes: &[u8]) -> Result<Self> {
        let mut compressed = compression::compress(bytes, compression::FAST_LEVEL)?;
        compressed.shrink_to_fit();
        Ok(Self { line, compressed })
    }

    /// None if the bytes are damaged.
    pub fn decompress(&self) -> Option<Unreadable> {
        Some(Unreadable { line: self.line, bytes: compression::decompress(&self.compressed)? })
    }
}
