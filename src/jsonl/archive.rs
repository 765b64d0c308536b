//! Session files that are compressed with gzip or zstd.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::base::{Error, ErrorKind, Result, abort};

/// An archive may expand to this many times its size, or to `ALWAYS_ALLOWED` if that is more.
const MAX_RATIO: u64 = 100;
const ALWAYS_ALLOWED: u64 = 256 << 20;

/// What `file` expands to, and whether it is an archive. Its first bytes tell, since archives get renamed.
pub(super) fn expand(file: impl Read + 'static) -> io::Result<(Box<dyn Read>, bool)> {
    let mut file = BufReader::new(file);
    Ok(match file.fill_buf()? {
        [0x1F, 0x8B, ..] => (Box::new(MultiGzDecoder::new(file)), true),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            (Box::new(zstd::Decoder::with_buffer(file)?), true)
        }
        [0xFD, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', ..] | [b'P', b'K', 3, 4, ..] => {
            return Err(io::Error::other(
                "it is an xz, bzip2 or zip archive, and only gzip and zstd are read. Unpack it first",
            ));
        }
        _ => (Box::new(file), false),
    })
}

/// Refuses an archive that is damaged or too large. Expanding it is far quicker than reading its records.
pub(super) fn verify(path: &Path, size: u64) -> Result<()> {
    let opened = File::open(path).and_then(|file| expand(file.take(size)));
    let (mut content, true) = opened.map_err(|error| Error::io("read", path, &error))? else { return Ok(()) };
    let (limit, mut total) = (size.saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED), 0);
    while total <= limit {
        abort::check()?;
        match io::copy(&mut content.by_ref().take(8 << 20), &mut io::sink()) {
            Ok(0) => return Ok(()),
            Ok(length) => total += length,
            Err(error) => {
                return Err(ErrorKind::InvalidSession
                    .because(format!("{} is a damaged or incomplete archive: {error}", path.display())));
            }
        }
    }
    Err(ErrorKind::TooLarge.because(format!(
        "{} expands to more than 256 MiB and {MAX_RATIO} times its size, which is over the limit. Unpack it first",
        path.display()
    )))
}
