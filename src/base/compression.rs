//! zstd, with its own checksum turned on.

use super::error::{ErrorKind, Result};

pub(crate) const FAST_LEVEL: i32 = 3;

pub(crate) fn compress(bytes: &[u8], level: i32) -> Result<Vec<u8>> {
    let frame = zstd::bulk::Compressor::new(level)
        .and_then(|mut zstd| zstd.include_checksum(true).and_then(|()| zstd.compress(bytes)));
    frame.map_err(|error| ErrorKind::Io.because(format!("compression failed: {error}")))
}

/// None if the bytes are damaged.
pub(crate) fn decompress(frame: &[u8]) -> Option<Vec<u8>> {
    zstd::decode_all(frame).ok()
}
