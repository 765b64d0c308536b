//! A file's lines as UTF-8, however an editor saved them.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::archive;
use crate::base::MAX_BYTES;
use crate::model::redaction::Needle;

/// Room for two of the largest entries run together. A longer line comes in parts.
const MAX_LINE: usize = 2 * MAX_BYTES + 2;

pub(super) struct Line {
    pub number: u32,
    pub bytes: Vec<u8>,
}

pub(super) struct Lines {
    reader: BufReader<Box<dyn Read>>,
    consumed: Rc<Cell<u64>>,
    number: u32,
    peeked: Option<Line>,
}

impl Lines {
    /// Reads no more than `size` bytes, so that both passes see the same file while it grows.
    pub fn open(path: &Path, size: u64) -> io::Result<Self> {
        let consumed = Rc::default();
        let (content, _) =
            archive::expand(Counted { inner: File::open(path)?.take(size), consumed: Rc::clone(&consumed) })?;
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        Ok(Self {
            reader: BufReader::with_capacity(64 << 10, Box::new(decoder)),
            consumed,
            number: 1,
            peeked: None,
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.consumed.get()
    }

    /// The next line. A record that a formatter spread over several comes as one.
    pub fn next(&mut self) -> io::Result<Option<Line>> {
        let Some(mut line) = self.next_physical()? else { return Ok(None) };
        let closer = match line.bytes.trim_ascii_end() {
            b"{" => b"}",
            b"[" => b"]",
            _ => return Ok(Some(line)),
        };
        while let Some(next) = self.next_physical()? {
            if matches!(next.bytes.first(), Some(b'{' | b'[')) || line.bytes.len() > MAX_LINE {
                self.peeked = Some(next);
                break;
            }
            line.bytes.extend_from_slice(next.bytes.trim_ascii());
            if next.bytes.starts_with(closer) {
                break;
            }
        }
        Ok(Some(line))
    }

    fn next_physical(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.peeked.take() {
            return Ok(Some(line));
        }
        let mut line = Line { number: self.number, bytes: Vec::new() };
        while line.bytes.len() < MAX_LINE {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok(Some(line).filter(|line| !line.bytes.is_empty()));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            let ends_with_return = buffer.get(length) == Some(&b'\r');
            line.bytes.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            if ends_with_return && self.reader.fill_buf()?.starts_with(b"\n") {
                self.reader.consume(1);
            }
            if end.is_some() {
                self.number = self.number.saturating_add(1);
                break;
            }
        }
        Ok(Some(line))
    }
}

/// Whether a line of the file has the text.
pub(crate) fn holds(path: &Path, needle: &Needle) -> io::Result<bool> {
    let mut lines = Lines::open(path, u64::MAX)?;
    while let Some(line) = lines.next_physical()? {
        if !needle.places(&line.bytes, false).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Counted<R> {
    inner: R,
    consumed: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.consumed.set(self.consumed.get() + length as u64);
        Ok(length)
    }
}
