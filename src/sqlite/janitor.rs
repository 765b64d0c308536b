//! Background work, on a thread that lives only while there is some.
//!
//! Every chore is optional and made of whole transactions, so failures are dropped, and the process may
//! exit at any point.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::database::{Database, Pace};
use super::pack::{self, Effort};
use super::position::Key;
use super::{optimize, reap};
use crate::Result;

/// In order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Chore {
    Checkpoint,
    Pack(Key),
    /// Finish what killed processes left, and pack idle sessions.
    Tidy,
}

#[derive(Default)]
pub(super) struct Janitor(Mutex<Agenda>);

#[derive(Default)]
struct Agenda {
    chores: BTreeSet<Chore>,
    is_working: bool,
}

impl Database {
    pub(super) fn request(self: &Arc<Self>, chore: Chore) {
        let mut agenda = self.janitor.0.lock();
        agenda.chores.insert(chore);
        if !agenda.is_working {
            let database = Arc::clone(self);
            agenda.is_working =
                thread::Builder::new().name("pi-sessions".into()).spawn(move || database.work()).is_ok();
        }
    }

    fn work(self: &Arc<Self>) {
        while let Some(chore) = self.next_chore() {
            _ = self.perform(chore);
        }
    }

    fn next_chore(&self) -> Option<Chore> {
        let mut agenda = self.janitor.0.lock();
        let chore = agenda.chores.pop_first();
        agenda.is_working = chore.is_some();
        chore
    }

    fn perform(self: &Arc<Self>, chore: Chore) -> Result<()> {
        match chore {
            Chore::Checkpoint => self.checkpoint_if_due(),
            Chore::Pack(log) => {
                pack::pack(self, log, Effort::Live)?;
                optimize::return_space(self, Pace::Brief, optimize::SPARE_PAGES)?;
            }
            Chore::Tidy => {
                reap::sweep(self, Pace::Brief)?;
                pack::idle_logs(self)?.into_iter().try_for_each(|log| pack::pack(self, log, Effort::Idle))?;
                optimize::return_space(self, Pace::Brief, optimize::SPARE_PAGES)?;
            }
        }
        Ok(())
    }
}
