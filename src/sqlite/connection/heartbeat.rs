//! Tells a frozen owner from a live one, although both hold their lock.
//!
//! An owner with a lease has a byte in its lock file, and a thread keeps touching that. Whoever has seen it untouched for the length
//! of a lease takes the owner for dead. That goes by the observer's own clock, which stands still while the machine sleeps.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use parking_lot::Mutex;

use crate::model::OwnerId;

const LEASE: Duration = Duration::from_secs(15);
const BEAT: Duration = Duration::from_secs(2);

/// The thread runs while this is not empty.
static BEATING: Mutex<Vec<Weak<File>>> = Mutex::new(Vec::new());

/// It goes on until the file is dropped.
pub(super) fn start(file: &Arc<File>) -> io::Result<()> {
    file.set_len(1)?;
    let mut files = BEATING.lock();
    if files.is_empty() {
        thread::Builder::new().name("pi-sessions".into()).spawn(keep_beating)?;
    }
    files.push(Arc::downgrade(file));
    Ok(())
}

fn keep_beating() {
    loop {
        thread::sleep(BEAT);
        let mut files = BEATING.lock();
        files.retain(|file| file.upgrade().map(|file| file.set_modified(SystemTime::now())).is_some());
        if files.is_empty() {
            return;
        }
    }
}

/// By owner, when its file was last touched, and since when that has been known here.
#[derive(Default)]
pub(super) struct Observer(Mutex<HashMap<OwnerId, (SystemTime, Instant)>>);

impl Observer {
    pub fn is_frozen(&self, owner: OwnerId, path: &Path) -> bool {
        let leased = fs::metadata(path).ok().filter(|file| file.len() > 0);
        let Some(touched) = leased.and_then(|file| file.modified().ok()) else { return false };
        let mut seen = self.0.lock();
        match seen.get(&owner) {
            Some((known, since)) if *known == touched => since.elapsed() > LEASE,
            _ => {
                if seen.len() == seen.capacity() {
                    seen.retain(|_, (_, since)| since.elapsed() < LEASE * 4);
                }
                seen.insert(owner, (touched, Instant::now()));
                false
            }
        }
    }
}
