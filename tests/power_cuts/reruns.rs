//! Whether recovery would run a tool again that may have had its effect.

use std::path::Path;

use pi_session_sqlite::journal::Record;
use pi_session_sqlite::{ErrorKind, RecoveryOptions, SessionStorage, Store, StoreOptions, Verdict};

use crate::model::Contents;
use crate::tally::Tally;
use crate::tape::Role;
use crate::verdict::Fault;

pub const HELD_BACK: &str = "started tools not run again";
pub const REPEATED: &str = "idempotent tools run again";

/// Plans a recovery at each call whose start is in `acknowledged`, since from then on its tool may have run.
pub fn require_none(
    folder: &Path,
    options: &StoreOptions,
    acknowledged: &Contents,
    tally: &mut Tally,
) -> Result<(), Fault> {
    let store = Store::open(folder.join(Role::Database.file_name()), options.clone())?;
    let store = scopeguard::guard(store, |store| store.close());
    for (id, contents) in acknowledged {
        let mut session = match store.session(id) {
            // Whether it may be gone is the judge's question.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened?,
        };
        assert!(session.journal().claim(&"recovery".into())?.is_granted, "a run has outlived the power cut");
        for record in contents.records.values() {
            let Record::Call(call) = record else { continue };
            if call.attempts == 0 || session.entry(&call.entry_id)?.is_none() {
                continue;
            }
            session.set_leaf_id(Some(&call.entry_id))?;
            let plan = session.plan_recovery(&RecoveryOptions::default())?.expect("the call has no result");
            match plan.calls[0].verdict {
                Verdict::Run if call.idempotent => tally.add(REPEATED),
                Verdict::Run => return Err(Fault::RunAgain(call.call_id.clone())),
                _ => tally.add(HELD_BACK),
            }
        }
    }
    Ok(())
}
