//! A disk that plays a tape, and tells what it could hold if the power failed now.
//!
//! It promises only what SQLite assumes: a sync makes a file's earlier changes durable, a write harms no
//! byte outside its range, and a truncation, creation or deletion happens whole or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::tally::Tally;
use crate::tape::{Change, Event, FileId, Role};

const SECTOR: usize = 512;

/// The files of a folder, by name.
pub struct Image(BTreeMap<&'static str, Vec<u8>>);

impl Image {
    pub fn save(&self, folder: &Path) {
        self.0.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
    }

    pub fn is_in(&self, folder: &Path) -> bool {
        self.0.iter().all(|(name, bytes)| fs::read(folder.join(name)).is_ok_and(|found| found == *bytes))
    }
}

#[derive(Default)]
pub struct Disk<'t> {
    files: Vec<File<'t>>,
    /// What each name stood for when the folder was last synced, and then all it has stood for since.
    names: BTreeMap<&'static str, Vec<Option<FileId>>>,
}

#[derive(Default)]
struct File<'t> {
    synced: Vec<u8>,
    unsynced: Vec<&'t Change>,
}

impl<'t> Disk<'t> {
    pub fn play(&mut self, event: &'t Event) {
        match event {
            Event::Create(role) => {
                self.names.entry(role.file_name()).or_insert_with(|| vec![None]).push(Some(self.files.len()));
                self.files.push(File::default());
            }
            Event::Delete(role) => self.names.get_mut(role.file_name()).unwrap().push(None),
            Event::Change(file, change) => self.files[*file].unsynced.push(change),
            Event::Sync(file) => {
                let File { synced, unsynced } = &mut self.files[*file];
                unsynced.drain(..).for_each(|change| apply(synced, change));
            }
            Event::SyncFolder => self.names.values_mut().for_each(|past| _ = past.drain(..past.len() - 1)),
            Event::Begin | Event::Acknowledge => {}
        }
    }

    /// What is left if everything reaches the disk, as when only the process dies.
    pub fn intact(&self) -> Image {
        let named = self.names.iter().filter_map(|(name, past)| Some((*name, (*past.last()?)?)));
        Image(
            named
                .map(|(name, file)| (name, self.files[file].after(self.files[file].unsynced.len())))
                .collect(),
        )
    }

    /// One of the things that a power cut could leave. Each file fares independently of the others.
    pub fn cut(&self, rng: &mut Rng, tally: &mut Tally) -> Image {
        let mut image = BTreeMap::new();
        for (name, past) in &self.names {
            let (now, found) = (past[past.len() - 1], past[rng.usize(..past.len())]);
            if found != now {
                tally.add(if found.is_none() { "creations undone" } else { "deletions undone" });
            }
            image.extend(found.map(|file| (*name, self.files[file].cut(rng, tally))));
        }
        // The log's index is never synced, so it may hold anything.
        if image.contains_key(Role::Log.file_name()) && rng.bool() {
            let mut index = vec![0; 32 << 10];
            rng.fill(&mut index);
            image.insert("sessions.db-shm", index);
        }
        Image(image)
    }
}

impl File<'_> {
    /// The contents with the first `count` unsynced changes.
    fn after(&self, count: usize) -> Vec<u8> {
        let mut contents = self.synced.clone();
        self.unsynced[..count].iter().for_each(|change| apply(&mut contents, change));
        contents
    }

    fn cut(&self, rng: &mut Rng, tally: &mut Tally) -> Vec<u8> {
        // Recovery stops at a log's first bad frame, so harm that always began early would test little.
        let spared = if rng.bool() { 0 } else { rng.usize(..=self.unsynced.len()) };
        let mut contents = self.after(spared);
        let mut rest: Vec<_> = self.unsynced[spared..].iter().enumerate().collect();
        let harm_one_in = rng.choice([1, 2, 10, rest.len().max(1)]).unwrap();
        if rng.bool() {
            rng.shuffle(&mut rest);
        }
        let mut latest = 0;
        for (order, change) in rest {
            match change {
                _ if rng.usize(..harm_one_in) > 0 => {
                    apply(&mut contents, change);
                    if order < latest {
                        tally.add("writes reordered");
                    }
                    latest = latest.max(order);
                }
                Change::Truncate(_) => tally.add("truncations undone"),
                Change::Write { offset, bytes } if rng.bool() => {
                    if tear(&mut contents, *offset, bytes, rng) {
                        tally.add("writes torn");
                    }
                }
                Change::Write { .. } => tally.add("writes dropped"),
            }
        }
        contents
    }
}

fn apply(contents: &mut Vec<u8>, change: &Change) {
    match change {
        Change::Write { offset, bytes } => room(contents, *offset, bytes.len()).copy_from_slice(bytes),
        Change::Truncate(size) => contents.resize(*size, 0),
    }
}

/// Leaves each sector of a write new, old or garbled. True if the write is then incomplete.
fn tear(contents: &mut Vec<u8>, offset: usize, bytes: &[u8], rng: &mut Rng) -> bool {
    let garbles = rng.bool();
    let (first, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
    let mut at = offset;
    for part in [first].into_iter().chain(rest.chunks(SECTOR)) {
        match rng.u8(..4) {
            0 | 1 => room(contents, at, part.len()).copy_from_slice(part),
            2 if garbles => rng.fill(room(contents, at, part.len())),
            _ => {}
        }
        at += part.len();
    }
    contents.get(offset..at) != Some(bytes)
}

fn room(contents: &mut Vec<u8>, offset: usize, length: usize) -> &mut [u8] {
    contents.resize(contents.len().max(offset + length), 0);
    &mut contents[offset..offset + length]
}
