//! Finds out the titles that appends have left unknown, and stores them for the next list.

use super::lookup;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, Result, abort};
use crate::engine::ListedSession;
use crate::model::State;
use crate::model::title::{Hints, Title};

impl Store {
    /// A session that is damaged, or has been deleted meanwhile, stays without a title.
    pub(super) fn find_titles(&self, sessions: &mut [ListedSession]) -> Result<()> {
        let mut found = Vec::new();
        for listed in sessions.iter_mut().filter(|listed| listed.state.hints.title == Title::Unknown) {
            abort::check()?;
            match self.state_with_title(listed) {
                Ok(state) => {
                    listed.state = state.clone();
                    found.push((listed.record.reference(), state));
                }
                Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        if !found.is_empty() {
            // In a store that is read-only or busy, the next list finds them again.
            _ = self.engine.save_hints(&found);
        }
        Ok(())
    }

    fn state_with_title(&self, listed: &ListedSession) -> Result<State> {
        let id = &listed.record.header.id;
        let session = self.session_even_if_removed(id)?;
        if session.record.key != listed.record.key {
            return Err(Error::session_not_found(id));
        }
        session.read(|snapshot| {
            let (state, visibility) = (snapshot.state().clone(), lookup::visibility(snapshot)?);
            let text = match visibility.title(snapshot, state.leaf.as_ref()) {
                // The leaf is missing, or parents form a cycle.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession) => None,
                text => text?,
            };
            let title = if text == state.first_message { Title::First } else { Title::Other(text) };
            let may_have_edits = visibility.affected_ids().next().is_some();
            Ok(State { hints: Hints { title, may_have_edits }, ..state })
        })
    }
}
