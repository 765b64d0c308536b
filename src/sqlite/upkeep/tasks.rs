//! What each background task does.

use super::effort::Effort;
use super::{gc, packing, space, wiping};
use crate::base::Result;
use crate::engine::WaitPolicy;
use crate::sqlite::connection::{Database, Task};

pub(crate) fn perform(database: &Database, task: Task) -> Result<()> {
    match task {
        Task::Checkpoint => {
            database.checkpoint_if_due();
            return Ok(());
        }
        Task::Pack(log) => packing::pack(database, log, Effort::Live)?,
        Task::MergeIndex => {
            return space::merge_segments(database, WaitPolicy::Brief, space::MERGE_PAGES);
        }
        Task::EmptyWal => return wiping::empty_wal_later(database),
        Task::Tidy => {
            gc::sweep(database, WaitPolicy::Brief)?;
            wiping::merge_marked_words(database, WaitPolicy::Brief)?;
            for log in packing::idle_logs(database)? {
                packing::pack(database, log, Effort::Idle)?;
            }
        }
    }
    space::return_space(database, WaitPolicy::Brief, space::SPARE_PAGES)
}
