//! Entries on disk. A *chunk* is one row: a *loose* entry as it was appended, or a *packed* block of
//! consecutive entries, compressed together.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rusqlite::Row;

use crate::base::{Error, ErrorKind, Result, Text, abort, compression};
use crate::engine::WaitPolicy;
use crate::model::Entry;
use crate::sqlite::connection::{Transaction, busy};
use crate::sqlite::encoding::{Pos, checksum, int, seq_of};

/// Large enough to compress well, small enough to unpack for one entry.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;
pub(crate) const ANY_KIND: i64 = -1;

/// The most that a read with [`WaitPolicy::Never`] unpacks, and that is kept for the next read.
const SMALL_CHUNK: usize = 2 * BLOCK_BYTES;
/// How much a long scan reads in one snapshot.
pub(crate) const PAGE_BYTES: usize = 2 << 20;

thread_local! {
    /// The block last unpacked, by its checksum.
    static LAST_BLOCK: RefCell<Option<(i64, Rc<Chunk>)>> = const { RefCell::new(None) };
}

/// The bit of an entry type in `chunks.kinds`. Part of the format.
pub(crate) fn kind_bit(kind: &Text) -> i64 {
    if kind.escaped() == "message" { 1 } else { 2 << (checksum(kind.escaped().as_bytes(), 0) % 30) }
}

/// The columns of a chunk apart from its data.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ChunkHeader {
    pub pos: Pos,
    pub count: i64,
    kinds: i64,
    pub size: i64,
    packed: bool,
}

impl ChunkHeader {
    pub fn range(&self) -> Range<Pos> {
        self.pos..self.pos.saturating_add(self.count)
    }

    fn sum(&self, data: &[u8]) -> i64 {
        let fields = [self.pos, self.count, self.kinds, self.size, self.packed.into()].map(i64::to_le_bytes);
        checksum(data, checksum(fields.as_flattened(), 0).cast_signed()).cast_signed()
    }

    fn insert(&self, tx: &Transaction, data: &[u8]) -> Result<()> {
        let row = (self.pos, self.count, self.kinds, self.size, self.packed, self.sum(data), data);
        tx.run("INSERT INTO chunks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", row).map(drop)
    }
}

pub(crate) fn insert_loose(tx: &Transaction, pos: Pos, entry: &Entry) -> Result<()> {
    let json = entry.stored();
    ChunkHeader { pos, count: 1, kinds: kind_bit(entry.kind()), size: int(json.len()), packed: false }
        .insert(tx, &json)
}

/// Replaces a row with one or more that have these entries.
pub(crate) fn replace(tx: &Transaction, old: ChunkHeader, entries: &[(Pos, Entry)]) -> Result<()> {
    tx.run("DELETE FROM chunks WHERE pos = ?1", [old.pos])?;
    if !old.packed {
        return entries.iter().try_for_each(|(pos, entry)| insert_loose(tx, *pos, entry));
    }
    insert_packed(tx, entries)
}

pub(crate) fn insert_packed(tx: &Transaction, entries: &[(Pos, Entry)]) -> Result<()> {
    let mut blocks = Vec::new();
    for (pos, entry) in entries {
        Block::gather(&mut blocks, *pos, entry);
    }
    blocks.into_iter().try_for_each(|block| block.pack(compression::FAST_LEVEL)?.insert(tx))
}

/// Consecutive entries on their way into one row.
pub(crate) struct Block {
    pub header: ChunkHeader,
    data: Vec<u8>,
}

impl Block {
    /// Adds an entry to the last of `blocks`, or to a new one if that is full or ends elsewhere.
    pub fn gather(blocks: &mut Vec<Self>, pos: Pos, entry: &Entry) {
        let (json, kinds) = (entry.stored(), kind_bit(entry.kind()));
        match blocks.last_mut() {
            Some(Self { header, data })
                if header.range().end == pos && data.len() + json.len() < BLOCK_BYTES =>
            {
                data.push(b'\n');
                data.extend_from_slice(&json);
                (header.count, header.kinds, header.size) =
                    (header.count + 1, header.kinds | kinds, int(data.len()));
            }
            _ => blocks.push(Self {
                header: ChunkHeader { pos, count: 1, kinds, size: int(json.len()), packed: false },
                data: json.into_owned(),
            }),
        }
    }

    pub fn pack(self, level: i32) -> Result<Self> {
        Ok(Self {
            header: ChunkHeader { packed: true, ..self.header },
            data: compression::compress(&self.data, level)?,
        })
    }

    pub fn insert(&self, tx: &Transaction) -> Result<()> {
        self.header.insert(tx, &self.data)
    }
}

/// A row that has been verified and unpacked.
pub(crate) struct Chunk {
    pub header: ChunkHeader,
    text: String,
    /// Where each entry ends in `text`.
    ends: Vec<usize>,
}

impl Chunk {
    /// The chunk that holds `pos`. It is left empty if it has none of `kinds`.
    pub fn holding(tx: &Transaction, pos: Pos, kinds: i64) -> Result<Option<Rc<Self>>> {
        const SQL: &str = "SELECT pos, count, kinds, size, packed, sum,
                                  CASE WHEN pos + count > ?1 AND kinds & ?2 AND size <= ?3 THEN data END
                           FROM chunks WHERE pos <= ?1 ORDER BY pos DESC LIMIT 1";
        let limit = if tx.wait == WaitPolicy::Never { int(SMALL_CHUNK) } else { i64::MAX };
        let found = tx.row(SQL, (pos, kinds, limit), |row| {
            let header = ChunkHeader {
                pos: row.get(0)?,
                count: row.get(1)?,
                kinds: row.get(2)?,
                size: row.get(3)?,
                packed: row.get(4)?,
            };
            match header {
                _ if !header.range().contains(&pos) => Ok(None),
                _ if kinds != ANY_KIND && header.kinds & kinds == 0 => {
                    Ok(Some(Rc::new(Self { header, text: String::new(), ends: Vec::new() })))
                }
                _ if header.size > limit => Err(busy()),
                _ => Self::unpack(header, row).ok_or_else(|| damaged(pos)).map(Some),
            }
        })?;
        Ok(found.flatten())
    }

    fn unpack(header: ChunkHeader, row: &Row) -> Option<Rc<Self>> {
        let data = row.get_ref(6).ok()?.as_bytes().ok()?;
        let sum = row.get(5).ok().filter(|sum| *sum == header.sum(data))?;
        if !header.packed {
            return Some(Rc::new(Self {
                header,
                text: str::from_utf8(data).ok()?.to_owned(),
                ends: vec![data.len()],
            }));
        }
        if let Some((_, block)) = LAST_BLOCK.with_borrow(Clone::clone).filter(|(last, _)| *last == sum) {
            return Some(block);
        }
        let text =
            String::from_utf8(zstd::bulk::decompress(data, header.size.try_into().ok()?).ok()?).ok()?;
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).collect();
        let block = (int(ends.len()) == header.count).then(|| Rc::new(Self { header, text, ends }))?;
        LAST_BLOCK.set((block.text.len() <= SMALL_CHUNK).then(|| (sum, Rc::clone(&block))));
        Some(block)
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn entry(&self, pos: Pos) -> Result<Entry> {
        let json = usize::try_from(pos - self.header.pos).ok().and_then(|index| {
            let start =
                index.checked_sub(1).map_or(Some(0), |previous| Some(self.ends.get(previous)? + 1))?;
            self.text.get(start..*self.ends.get(index)?)
        });
        json.and_then(Entry::of_stored).ok_or_else(|| damaged(pos))
    }

    pub fn entries(&self, range: Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
        range.map(|pos| Ok((pos, self.entry(pos)?))).collect()
    }
}

pub(crate) fn damaged(pos: Pos) -> Error {
    Error::damaged(format_args!("entry number {}", u64::from(seq_of(pos)) + 1))
}

/// The first page of what a log holds in `range`, passing over holes. Shortens `range` by as much.
///
/// A page ends before damage, so a failure is always about the entry that `range` then starts with.
pub(crate) fn next_page(tx: &Transaction, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
    abort::check()?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while !range.is_empty() && bytes < int(PAGE_BYTES) {
        let chunk = match Chunk::holding(tx, range.start, ANY_KIND) {
            Err(error) if error.kind() == ErrorKind::Corrupt && !page.is_empty() => break,
            found => found?,
        };
        let Some(chunk) = chunk else {
            let next: Option<Pos> = tx.value("SELECT min(pos) FROM chunks WHERE pos > ?1", [range.start])?;
            range.start = next.filter(|next| range.contains(next)).unwrap_or(range.end).max(range.start + 1);
            continue;
        };
        let end = chunk.header.range().end.min(range.end);
        page.extend(chunk.entries(range.start..end)?);
        (range.start, bytes) = (end, bytes + chunk.header.size);
    }
    Ok(page)
}

pub(crate) fn entry_at(tx: &Transaction, pos: Pos) -> Result<Entry> {
    Chunk::holding(tx, pos, ANY_KIND)?.ok_or_else(|| damaged(pos))?.entry(pos)
}
