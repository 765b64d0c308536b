//! Tells the other files that lie among sessions from sessions that are damaged beyond repair.

use std::path::Path;

use super::find::{id_in_name, name_when_live};
use super::headers;
use super::records::{Content, Items};
use crate::base::{Result, files};

/// How many pieces of a file are looked at.
const PIECES: usize = 20;

/// Without spaces, how a header starts or what only a pi session's records hold.
const SIGNS: [&str; 4] =
    [r#""type":"session","#, r#""type":"session"}"#, r#""kind":"header""#, r#""parentId":"#];

/// Whether a file holds no session, and shows no sign of ever having held one.
pub(crate) fn is_sidecar(file: &Path) -> Result<bool> {
    let mut items = Items::open(file, files::size(file))?;
    let mut pieces = Vec::new();
    while pieces.len() < PIECES
        && let Some(item) = items.next()?
    {
        pieces.push(item.content);
    }
    if headers::first_record(file)?.is_some() {
        return Ok(pieces
            .iter()
            .any(|piece| matches!(piece, Content::Record(record) if headers::is_event(record))));
    }
    let has_records = pieces.iter().any(|piece| matches!(piece, Content::Record(_)));
    let is_named_by_pi = file.extension().is_some_and(|extension| extension == "jsonl")
        && name_when_live(file).is_some_and(|name| id_in_name(&name).is_some());
    let is_wreck = |piece: &Content| match piece {
        Content::Unreadable { bytes, .. } => shows_session(bytes) || (is_named_by_pi && !has_records),
        Content::Record(_) | Content::Remark(_) => false,
    };
    Ok(!pieces.iter().any(is_wreck))
}

/// Zeros are what a power cut leaves of a file.
fn shows_session(bytes: &[u8]) -> bool {
    let start =
        String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).split_whitespace().collect::<String>();
    bytes.iter().all(|&byte| byte == 0)
        || SIGNS.iter().any(|sign| start.contains(sign))
        || (start.len() > r#"{"type":""#.len() && r#"{"type":"session","#.starts_with(&start))
}
