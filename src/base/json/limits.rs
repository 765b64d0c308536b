//! How large a stored value may be.

use crate::base::error::{ErrorKind, Result};

pub(crate) const MAX_BYTES: usize = 128 << 20;

/// 1,000 levels of the user's data, and room for the entry and message around them.
const MAX_DEPTH: usize = 1008;

pub(crate) fn check_limits(what: &str, json: &str) -> Result<()> {
    let excess = if json.len() > MAX_BYTES {
        format!("is {} bytes of JSON, over the limit of 128 MiB", json.len())
    } else if is_too_deep(json.as_bytes()) {
        "is nested deeper than the limit of 1,000 levels".to_owned()
    } else {
        return Ok(());
    };
    Err(ErrorKind::TooLarge.because(format!("{what} {excess}. Keep such data in a file and store its path")))
}

fn is_too_deep(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
