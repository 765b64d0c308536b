//! What must hold of the files that a power cut left.

use std::ops::ControlFlow::Continue;
use std::ops::RangeInclusive;
use std::path::Path;
use std::{fmt, slice};

use pi_session_sqlite::{Error, NewSession, SessionStorage, Store, StoreOptions, Text};

use crate::entries::{entry, message};
use crate::model::{Contents, Questions};
use crate::tape::Role;

#[derive(Debug)]
pub enum Fault {
    /// A call failed, or `check` found a problem.
    Damaged(String),
    /// The store is sound, but has only so many operations, which is too few.
    Lost(usize),
    /// The contents are not those after any number of the operations that had begun.
    NoPrefix,
    /// Recovery would run this call, whose start had been acknowledged.
    RunAgain(Text),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(how) => write!(f, "the store is damaged: {how}"),
            Self::Lost(kept) => write!(f, "only {kept} operations survived"),
            Self::NoPrefix => f.write_str("the contents match no prefix of the operations"),
            Self::RunAgain(call) => write!(f, "the tool of call {call} would run a second time"),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub struct Judge<'a> {
    options: &'a StoreOptions,
    history: &'a [Contents],
    questions: Questions,
}

impl<'a> Judge<'a> {
    pub fn new(options: &'a StoreOptions, history: &'a [Contents]) -> Self {
        Self { options, history, questions: Questions::about(history) }
    }

    /// Returns how many operations survived, which must be in `allowed`. With `tidies`, the store must also
    /// clear away what unfinished forks and deletes left, and harm nothing else.
    pub fn examine(
        &self,
        folder: &Path,
        allowed: RangeInclusive<usize>,
        tidies: bool,
    ) -> Result<usize, Fault> {
        let store = Store::open(folder.join(Role::Database.file_name()), self.options.clone())?;
        let store = scopeguard::guard(store, |store| store.close());
        require_clean(&store)?;
        let mut contents = self.questions.ask(&store)?;
        let prefixes = &self.history[..=*allowed.end()];
        let kept = prefixes.iter().rposition(|expected| *expected == contents).ok_or(Fault::NoPrefix)?;
        if !allowed.contains(&kept) {
            return Err(Fault::Lost(kept));
        }

        let id = contents.keys().next_back().cloned().unwrap_or_else(|| "first".into());
        let wanted = NewSession { cwd: "/project".into(), id: Some(id.clone()), ..NewSession::default() };
        let (mut session, model) = (store.open_or_create(&wanted)?, contents.entry(id).or_default());
        let added = entry(&"after".into(), model.leaf.as_ref(), message("The power is back"));
        session.append_entries(slice::from_ref(&added), Some(model.entries.len().try_into().unwrap()))?;
        if session.entry(added.id())?.as_ref() != Some(&added) {
            return Err(Fault::Damaged("a new entry cannot be read back".into()));
        }

        if tidies {
            model.push(added.into());
            store.optimize(&mut |_| Continue(()))?;
            require_clean(&store)?;
            if self.questions.ask(&store)? != contents {
                return Err(Fault::Damaged("optimizing changed the contents".into()));
            }
        }
        Ok(kept)
    }
}

fn require_clean(store: &Store) -> Result<(), Fault> {
    let report = store.check(false, &mut |_| Continue(()))?;
    if report.ok { Ok(()) } else { Err(Fault::Damaged(format!("{:?}", report.problems))) }
}
