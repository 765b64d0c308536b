//! What a store should show, kept in memory, and the same read from a store.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pi_session_sqlite::journal::{Record, RecordKey, Transition, reduce};
use pi_session_sqlite::{Cursor, Entry, EventFilter, Json, ListOptions, Result, SessionStorage, Store, Text};

/// By session id.
pub type Contents = BTreeMap<Text, SessionContents>;

#[derive(Clone, Default, PartialEq)]
pub struct SessionContents {
    pub entries: Vec<Rc<Entry>>,
    pub leaf: Option<Text>,
    pub name: Option<Text>,
    pub labels: BTreeMap<Text, Text>,
    pub records: BTreeMap<RecordKey, Record>,
    /// Each with its turn.
    pub events: Vec<(Text, Json)>,
    pub state: Option<Json>,
}

impl SessionContents {
    pub fn push(&mut self, entry: Rc<Entry>) {
        let field = |name: &str| {
            let fields: serde_json::Value = serde_json::from_str(entry.as_json()).unwrap();
            Text::from(fields[name].as_str().unwrap())
        };
        match &*entry.kind().to_string_lossy() {
            "label" => _ = self.labels.insert(field("targetId"), field("label")),
            "session_info" => self.name = Some(field("name")),
            _ => {}
        }
        self.leaf = Some(entry.id().clone());
        self.entries.push(entry);
    }

    /// A fork has every entry, or the path to `target`, and no journal.
    pub fn fork(&self, target: Option<&Text>) -> Self {
        let mut wanted = target;
        let mut taken = Vec::new();
        for entry in self.entries.iter().rev() {
            if target.is_none() || wanted == Some(entry.id()) {
                wanted = entry.parent_id();
                taken.push(entry);
            }
        }
        let mut fork = Self::default();
        taken.into_iter().rev().for_each(|entry| fork.push(Rc::clone(entry)));
        fork
    }

    pub fn record(&mut self, transition: &Transition) {
        for record in reduce(&self.records, transition, &Text::default()).unwrap() {
            self.records.insert(record.key(), record);
        }
    }
}

/// A store cannot list labels or records, so it is asked for each that a session ever had.
#[derive(Default)]
pub struct Questions(BTreeMap<Text, (BTreeSet<Text>, BTreeSet<RecordKey>)>);

impl Questions {
    pub fn about(history: &[Contents]) -> Self {
        let mut questions = Self::default();
        for (id, session) in history.iter().flatten() {
            let (targets, keys) = questions.0.entry(id.clone()).or_default();
            targets.extend(session.labels.keys().cloned());
            keys.extend(session.records.keys().cloned());
        }
        questions
    }

    pub fn ask(&self, store: &Store) -> Result<Contents> {
        let ids = store.list(&ListOptions::default())?.into_iter().map(|summary| summary.metadata.id);
        ids.map(|id| self.ask_session(store, &id).map(|session| (id, session))).collect()
    }

    fn ask_session(&self, store: &Store, id: &Text) -> Result<SessionContents> {
        let mut session = store.session(id)?;
        let events = session.journal().events(&EventFilter::default())?;
        let mut found = SessionContents {
            entries: session.entries(Cursor::default())?.into_iter().map(Rc::new).collect(),
            leaf: session.leaf_id()?,
            name: session.session_name()?,
            events: events.into_iter().map(|event| (event.turn_id, event.event)).collect(),
            state: session.journal().state()?,
            ..SessionContents::default()
        };
        let Some((targets, keys)) = self.0.get(id) else { return Ok(found) };
        for target in targets {
            found.labels.extend(session.label(target)?.map(|label| (target.clone(), label)));
        }
        for key in keys {
            found.records.extend(session.journal().get(key)?.map(|record| (key.clone(), timeless(record))));
        }
        Ok(found)
    }
}

/// The store reads its own clock, which the model cannot know.
fn timeless(mut record: Record) -> Record {
    if let Record::Run(run) = &mut record {
        run.started_at = Text::default();
        run.ended_at = run.ended_at.as_ref().map(|_| Text::default());
    }
    record
}
