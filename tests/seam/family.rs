//! Two sessions that share entries, and short ways to ask an engine about them.

use std::ops::Range;

use serde_json::json;

use super::subjects::Subject;
use crate::base::{Json, Result};
use crate::engine::position::{Pos, whole};
use crate::engine::*;
use crate::model::{Clause, Document, Entry, ForkOptions, MetadataFilter, NewSession, Query, Tokenizer};

pub fn said(index: u32, text: &str) -> Entry {
    let parent = index.checked_sub(1).map(|at| format!("e{at}"));
    let message = json!({"role": "user", "content": text});
    let entry = json!({"type": "message", "id": format!("e{index}"), "parentId": parent, "timestamp": "2026-03-02T09:00:00Z", "message": message});
    Entry::parse(entry.to_string()).unwrap()
}

pub fn user(name: &str) -> Json {
    Json::parse(json!({"user": name}).to_string()).unwrap()
}

pub fn of_user(name: &str) -> MetadataFilter {
    serde_json::from_value(json!({"user": name})).unwrap()
}

pub fn clauses(word: &str) -> Vec<Clause> {
    Query::parse(word).unwrap().clauses(None, false)
}

impl Subject {
    /// Ada's session `a` with three entries, and Bob's fork `b` of it with one more.
    pub fn family(&self) -> [SessionRef; 2] {
        let new = NewSession {
            cwd: "/".into(),
            id: Some("a".into()),
            metadata: Some(user("ada")),
            ..NewSession::default()
        };
        let mut source = self.store.create(&new).unwrap();
        source.append_entries(&[said(0, "tea"), said(1, "tea tea"), said(2, "milk")], None).unwrap();
        let options =
            ForkOptions { id: Some("b".into()), metadata: Some(user("bob")), ..ForkOptions::default() };
        self.store.fork(&source, &options).unwrap().append_entries(&[said(3, "tea and milk")], None).unwrap();
        ["a", "b"]
            .map(|id| SessionRef { key: self.engine.key_of(&id.into()).unwrap().unwrap(), id: id.into() })
    }

    /// Asks in both ways, which must not differ.
    pub fn ask<T: PartialEq + std::fmt::Debug>(
        &self,
        question: impl Fn(&dyn Survey) -> Result<T>,
    ) -> Result<T> {
        let [one, loose] = [Consistency::OneMoment, Consistency::Loose].map(|consistency| {
            let mut answer = None;
            self.engine
                .survey(consistency, &mut |survey| question(survey).map(|value| answer = Some(value)))
                .map(|()| answer.unwrap())
        });
        assert_eq!(one, loose);
        one
    }

    /// Each as its session and the entries that it has there.
    pub fn holdings(&self, which: Which) -> Vec<(SessionKey, Vec<Pos>)> {
        let stored = |survey: &dyn Survey, mut range: Range<Pos>| {
            Result::<Vec<Pos>>::Ok(survey.next_page(&mut range)?.into_iter().map(|(pos, _)| pos).collect())
        };
        let all = self.ask(|survey| {
            let mut all = survey
                .holdings(which)?
                .into_iter()
                .map(|held| Ok((held.session, stored(survey, held.range)?)))
                .collect::<Result<Vec<_>>>()?;
            all.sort();
            Ok(all)
        });
        all.unwrap()
    }

    pub fn deleted(&self, which: Which) -> Result<Vec<(SessionKey, bool, bool)>> {
        self.ask(|survey| {
            Ok(survey
                .deleted(which)?
                .into_iter()
                .map(|one| (one.key, one.payer.is_some(), one.keeps_spend))
                .collect())
        })
    }

    pub fn step(&self, cache: Cache, range: Range<Pos>) -> Step {
        let page = self.ask(|survey| survey.next_page(&mut range.clone())).unwrap();
        let mut step = Step { range, ..Step::default() };
        step.note(&page);
        if cache == Cache::Words {
            let tokens = |entry| Tokenizer::default().tokens(&Document::of(entry).unwrap()).0;
            step.documents = page.iter().map(|(pos, entry)| (*pos, tokens(entry))).collect();
            step.profiles = vec![(page[0].0, vec![7; page.len()], vec![1; 8 * page.len()])];
        } else {
            step.tallies = Group::all_of(&page);
        }
        step
    }

    pub fn behind(&self, cache: Cache) -> Vec<Range<Pos>> {
        self.ask(|survey| survey.behind(cache, None)).unwrap()
    }

    pub fn fill(&self, cache: Cache) {
        let steps: Vec<Step> = self.behind(cache).into_iter().map(|range| self.step(cache, range)).collect();
        assert!(self.engine.fill(cache, &steps, true).unwrap());
    }

    pub fn delete(&self, session: &SessionRef, keeps_spend: bool) -> bool {
        let tallies = self.step(Cache::Tallies, whole(session.key)).tallies;
        let mut plan = |survey: &dyn Survey| {
            let found = survey.provenance(session.key)?.unwrap();
            let payer = Some(Payer::new(&found.record.header, found.updated, false, None));
            Ok(Some(Removal::of(DeletedSession { key: session.key, payer, keeps_spend })))
        };
        let is_deleted = self.engine.delete(session, &tallies, &mut plan).unwrap();
        self.engine.collect().unwrap();
        is_deleted
    }
}
