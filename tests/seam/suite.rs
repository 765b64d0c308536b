//! What every engine owes the store. The traits are private, so the crate includes this among its unit tests.
#![allow(clippy::unwrap_used, clippy::single_range_in_vec_init)]

mod subjects;

use std::ops::Range;

use serde_json::json;
use subjects::{Subject, on_each_engine};

use super::position::{Pos, pos, whole};
use super::*;
use crate::base::{ErrorKind, Json, Result};
use crate::model::{
    Clause, DeltaBatch, Document, Entry, ForkOptions, Header, MetadataFilter, NewSession, Query, Replay,
    Tokenizer,
};

fn said(index: u32, text: &str) -> Entry {
    let parent = index.checked_sub(1).map(|at| format!("e{at}"));
    let message = json!({"role": "user", "content": text});
    let entry = json!({"type": "message", "id": format!("e{index}"), "parentId": parent, "timestamp": "2026-03-02T09:00:00Z", "message": message});
    Entry::parse(entry.to_string()).unwrap()
}

fn user(name: &str) -> Json {
    Json::parse(json!({"user": name}).to_string()).unwrap()
}

fn of_user(name: &str) -> MetadataFilter {
    serde_json::from_value(json!({"user": name})).unwrap()
}

fn clauses(word: &str) -> Vec<Clause> {
    Query::parse(word).unwrap().clauses(None, false)
}

impl Subject {
    /// Ada's session `a` with three entries, and Bob's fork `b` of it with one more.
    fn family(&self) -> [SessionRef; 2] {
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
    fn ask<T: PartialEq + std::fmt::Debug>(&self, question: impl Fn(&dyn Survey) -> Result<T>) -> Result<T> {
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
    fn holdings(&self, which: Which) -> Vec<(SessionKey, Vec<Pos>)> {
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

    fn deleted(&self, which: Which) -> Result<Vec<(SessionKey, bool, bool)>> {
        self.ask(|survey| {
            Ok(survey
                .deleted(which)?
                .into_iter()
                .map(|one| (one.key, one.payer.is_some(), one.keeps_spend))
                .collect())
        })
    }

    fn step(&self, cache: Cache, range: Range<Pos>) -> Step {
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

    fn behind(&self, cache: Cache) -> Vec<Range<Pos>> {
        self.ask(|survey| survey.behind(cache, None)).unwrap()
    }

    fn fill(&self, cache: Cache) {
        let steps: Vec<Step> = self.behind(cache).into_iter().map(|range| self.step(cache, range)).collect();
        assert!(self.engine.fill(cache, &steps, true).unwrap());
    }

    fn delete(&self, session: &SessionRef, keeps_spend: bool) -> bool {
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

#[test]
fn holdings_are_every_range_of_every_visible_session() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        let (first, last) = ((pos(a.key, 0)..pos(a.key, 3)).collect::<Vec<_>>(), vec![pos(b.key, 3)]);
        let all = [(a.key, first.clone()), (b.key, first), (b.key, last)];
        assert_eq!(subject.holdings(Which::All), all);
        assert_eq!(subject.holdings(Which::Logs(&[a.key])), all[..2]);
        assert_eq!(subject.holdings(Which::Logs(&[])), []);
        assert_eq!(subject.holdings(Which::Matching(&of_user("bob"))), all[1..]);
        assert!(subject.delete(&a, false));
        assert_eq!(subject.holdings(Which::All), all[1..]);
    });
}

#[test]
fn a_draft_shows_only_once_published_and_not_if_its_source_has_gone() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        let mut replay = Replay::default();
        replay.push(&said(0, "tea")).unwrap();
        let start = |source: &SessionRef| {
            let mut draft = subject.engine.begin_draft().unwrap();
            let shared: Vec<SharedRange> = draft.borrow_from(source, 0).unwrap().ranges(0..1).collect();
            (draft, shared)
        };
        let publish = |(draft, shared): (Box<dyn Draft>, Vec<SharedRange>), id: &str| {
            let header =
                Header::new(&NewSession { cwd: "/".into(), id: Some(id.into()), ..NewSession::default() }, 0)
                    .unwrap();
            draft
                .publish(&Publication::new(header, 0), &replay.derived, &shared)
                .map(|opened| opened.record.key)
                .map_err(|error| error.kind())
        };
        let (of_a, of_b, twin) = (start(&a), start(&b), start(&b));
        assert_eq!(subject.holdings(Which::All).len(), 3);
        subject.delete(&a, false);
        assert_eq!(publish(of_a, "late"), Err(ErrorKind::NotFound));
        assert_eq!(publish(twin, "b"), Err(ErrorKind::AlreadyExists));
        let key = publish(of_b, "c").unwrap();
        assert!(subject.holdings(Which::Logs(&[a.key])).contains(&(key, vec![pos(a.key, 0)])));
    });
}

#[test]
fn a_cache_takes_all_of_its_steps_or_none() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        for cache in [Cache::Words, Cache::Tallies] {
            let behind = subject.behind(cache);
            let (first, rest) = (pos(a.key, 0)..pos(a.key, 1), pos(a.key, 1)..pos(a.key, 3));
            let good = || subject.step(cache, behind[1].clone());
            let beyond_the_end =
                Step { range: first.start..pos(a.key, 9), ..subject.step(cache, behind[0].clone()) };
            let of_other_entries = Step { count: 2, digest: 0, ..subject.step(cache, first.clone()) };
            for bad in [subject.step(cache, rest.clone()), beyond_the_end, of_other_entries] {
                assert!(!subject.engine.fill(cache, &[good(), bad], true).unwrap());
                assert_eq!(subject.behind(cache), behind);
            }
            assert!(subject.engine.fill(cache, &[subject.step(cache, first), good()], true).unwrap());
            assert!(!subject.engine.fill(cache, &[good()], true).unwrap());
            assert_eq!(subject.behind(cache), [rest]);
            assert_eq!(subject.ask(|survey| survey.behind(cache, Some(&[b.key]))).unwrap(), []);
        }
    });
}

#[test]
fn what_was_read_before_a_rewrite_is_not_stored_after_it() {
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        let step = subject.step(Cache::Words, subject.behind(Cache::Words)[0].clone());
        let mut draft = subject.engine.begin_draft().unwrap();
        let shared: Vec<SharedRange> = draft.borrow_from(&a, 0).unwrap().ranges(0..1).collect();
        let mut replay = Replay::default();
        replay.push(&said(0, "tea")).unwrap();

        subject.store.session(&a.id).unwrap().redact(&"e0".into()).unwrap();
        assert!(!subject.engine.fill(Cache::Words, &[step], true).unwrap());
        let header = Header::new(&NewSession { cwd: "/".into(), ..NewSession::default() }, 0).unwrap();
        let outcome = draft.publish(&Publication::new(header, 0), &replay.derived, &shared);
        assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Conflict));
    });
}

#[test]
fn the_index_finds_and_ranks_what_it_was_given() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        subject.fill(Cache::Words);
        let tea = [pos(a.key, 0), pos(a.key, 1), pos(b.key, 3)];
        let matches = |logs, limit| {
            subject
                .ask(|survey| survey.matches(&clauses("tea"), Within { logs, ..Within::default() }, limit))
                .unwrap()
        };
        assert_eq!(matches(None, usize::MAX), tea);
        assert_eq!(matches(None, 2).len(), 2);
        assert_eq!(matches(Some(std::slice::from_ref(&b.key)), usize::MAX), tea[2..]);
        let ranked = subject.ask(|survey| {
            let mut all = Vec::new();
            survey.ranked(
                &clauses("tea"),
                Within { session_id: Some(&b.id), ..Within::default() },
                &mut |some| {
                    all.extend(some.iter().map(|(pos, _)| *pos));
                    Ok(true)
                },
            )?;
            Ok(all)
        });
        assert_eq!(ranked.unwrap(), [tea[1], tea[0], tea[2]]);
        let profiles = |with_times| subject.ask(|survey| survey.profiles(&[a.key], with_times)).unwrap();
        assert_eq!(profiles(true), [(pos(a.key, 0), vec![7; 3], vec![1; 24])]);
        assert_eq!(profiles(false), [(pos(a.key, 0), vec![7; 3], Vec::new())]);
    });
}

#[test]
fn a_delete_stores_its_removal_and_nothing_else() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        let kept = |key| {
            subject
                .ask(|survey| Ok(survey.kept(whole(key))?.iter().map(Vec::len).collect::<Vec<_>>()))
                .unwrap()
        };
        assert!(!subject.engine.delete(&a, &[], &mut |_| Ok(None)).unwrap());
        assert!(!subject.delete(&SessionRef { key: a.key, id: "another".into() }, false));
        assert!(subject.delete(&a, false));
        assert!(!subject.delete(&a, false));
        assert_eq!((subject.deleted(Which::All).unwrap(), kept(a.key)), (vec![(a.key, true, false)], vec![]));

        assert!(subject.delete(&b, true));
        assert_eq!(subject.ask(|survey| survey.next_page(&mut whole(a.key))).unwrap(), []);
        assert_eq!((subject.deleted(Which::All).unwrap(), kept(b.key)), (vec![(b.key, true, true)], vec![1]));
        assert_eq!(subject.deleted(Which::Matching(&of_user("bob"))).unwrap().len(), 1);
        assert_eq!(subject.deleted(Which::Matching(&of_user("ada"))).unwrap(), []);
        subject.engine.forget(&[b.key]).unwrap();
        assert_eq!((subject.deleted(Which::Logs(&[b.key])).unwrap(), kept(b.key)), (vec![], vec![]));
    });
}

#[test]
fn a_damaged_entry_ends_its_page_and_hides_no_other() {
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        let positions = (pos(a.key, 0)..pos(a.key, 3)).collect::<Vec<_>>();
        subject.damage(["chunks", "entries"], &format!("sum = sum / 2 WHERE pos = {}", positions[1]));
        let pages = subject.ask(|survey| {
            let mut rest = whole(a.key);
            let first = survey.next_page(&mut rest)?.len();
            Ok((first, survey.next_page(&mut rest).map_err(|error| error.kind()), rest.start))
        });
        assert_eq!(pages.unwrap(), (1, Err(ErrorKind::Corrupt), positions[1]));
        let outcomes = subject.ask(|survey| {
            let mut outcomes = Vec::new();
            survey.each_entry(&positions, &mut |_, entry| {
                outcomes.push(entry.err().map(|error| error.kind()));
                Ok(true)
            })?;
            Ok(outcomes)
        });
        assert_eq!(outcomes.unwrap(), [None, Some(ErrorKind::Corrupt), None]);
    });
}

#[test]
fn a_damaged_header_is_left_out_of_a_filter_and_can_be_deleted() {
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        subject.damage(["sessions"; 2], "header = 'nonsense' WHERE id = 'a'");
        assert_eq!(subject.holdings(Which::Matching(&of_user("ada"))), []);
        assert_eq!(subject.holdings(Which::All).len(), 3);
        assert_eq!(
            subject.ask(|survey| survey.provenance(a.key).map(drop)).unwrap_err().kind(),
            ErrorKind::Corrupt
        );
        assert_eq!(
            subject.ask(|survey| survey.session(a.key, &mut |_, _| Ok(()))).unwrap_err().kind(),
            ErrorKind::Corrupt
        );
        let mut plan = |_: &dyn Survey| {
            Ok(Some(Removal::of(DeletedSession { key: a.key, payer: None, keeps_spend: false })))
        };
        assert!(subject.engine.delete(&a, &[], &mut plan).unwrap());
    });
}

#[test]
fn damaged_spend_is_never_taken_for_none() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        subject.fill(Cache::Tallies);
        subject.delete(&b, true);
        let tallies = |key, are_kept| {
            let found = subject.ask(|survey| {
                Ok(survey
                    .tallies(&[whole(key)], are_kept)?
                    .into_iter()
                    .map(|(_, tally)| tally.map(|tally| tally.entries))
                    .collect::<Vec<_>>())
            });
            found.unwrap()
        };
        assert_eq!([tallies(a.key, false), tallies(b.key, true)], [[Some(3)], [Some(1)]]);
        assert_eq!(subject.ask(|survey| survey.fingerprints(pos(a.key, 0))).unwrap().unwrap().len(), 3);
        subject.damage(["spend", "tallies"], "tally = 'nonsense'");
        subject.damage(["kept_spend"; 2], "tally = 'nonsense'");
        assert_eq!([tallies(a.key, false), tallies(b.key, true)], [[None], [None]]);
        subject.damage(["payers", "sessions"], "payer = 'nonsense' WHERE payer IS NOT NULL");
        assert_eq!(subject.deleted(Which::All).unwrap_err().kind(), ErrorKind::Corrupt);
    });
}

#[test]
fn a_closed_engine_refuses_every_call() {
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        let steps = [subject.step(Cache::Words, pos(a.key, 0)..pos(a.key, 3))];
        subject.engine.close();
        let refusals = [
            subject.deleted(Which::All).map(drop),
            subject.engine.fill(Cache::Words, &steps, true).map(drop),
            subject.engine.delete(&a, &[], &mut |_| Ok(None)).map(drop),
            subject.engine.begin_draft().map(drop),
        ];
        assert_eq!(refusals.map(|refusal| refusal.unwrap_err().kind()), [ErrorKind::Closed; 4]);
    });
}

#[test]
fn deltas_are_stored_only_for_an_open_run_at_its_edition_and_go_with_a_change_that_clears_them() {
    use crate::model::{Delta, DeltaKind, Transition};
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        let mut session = subject.store.session(&a.id).unwrap();
        session.journal().record(&[Transition::StartRun { run_id: "run".into() }]).unwrap();
        let opened = subject.engine.open(&a.id, WaitPolicy::Full).unwrap().unwrap();
        let (tag, delta) = (opened.record.tag(), |text: &str| Delta {
            kind: DeltaKind::Text,
            index: 0,
            text: text.into(),
            tool_name: None,
        });
        let batch = |run: &str, edition, first, text| DeltaBatch {
            key: a.key,
            run_id: run.into(),
            edition,
            first,
            deltas: vec![delta(text)],
        };
        let batches = [
            batch("run", 0, 0, "one"),
            batch("run", 0, 1, "two"),
            batch("other", 0, 2, "no"),
            batch("run", 7, 3, "no"),
        ];
        (0..2).for_each(|_| subject.engine.add_deltas(&batches).unwrap());
        let news = |wanted: &[(SessionTag, u32)]| -> Vec<_> {
            let all = subject.engine.news(wanted, true).unwrap().into_iter();
            all.map(|news| news.map(|news| (news.count, news.is_cut_off, news.deltas))).collect()
        };
        let reborn = SessionTag { created: tag.created + 1, ..tag };
        assert_eq!(news(&[(reborn, 0), (tag, 1)]), [None, Some((3, false, vec![(1, delta("two"))]))]);

        drop(session);
        opened
            .access
            .write(WaitPolicy::Full, Commit::Synced, &mut |_| {
                Ok(Change { clears_deltas: true, ..Change::default() })
            })
            .unwrap();
        assert_eq!(news(&[(tag, 0)]), [Some((3, true, Vec::new()))]);
        let runs = subject.engine.runs(&[(a.key, "other".into()), (a.key, "run".into())]).unwrap();
        assert_eq!(runs.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true]);
    });
}

#[test]
fn a_damaged_session_on_a_list_keeps_its_place_and_hides_no_other() {
    use crate::model::{List, Transition};
    on_each_engine(|subject| {
        let sessions = subject.family();
        for SessionRef { id, .. } in &sessions {
            subject
                .store
                .session(id)
                .unwrap()
                .journal()
                .record(&[Transition::StartRun { run_id: "run".into() }])
                .unwrap();
        }
        let found = |metadata| -> Vec<_> {
            let query =
                PendingQuery { lists: &[List::Parked, List::Open], metadata, after: (0, 0, 0), limit: 5 };
            subject
                .engine
                .pending(&query)
                .unwrap()
                .into_iter()
                .map(|(place, found)| (place.1, found.is_some()))
                .collect()
        };
        let bob = of_user("bob");
        assert_eq!(found(Some(&bob)), [(sessions[1].key, true)]);
        subject.damage(["records"; 2], &format!("record = 'nonsense' WHERE session = {}", sessions[0].key));
        assert_eq!(found(None), [(sessions[0].key, false), (sessions[1].key, true)]);
    });
}

#[test]
fn items_are_found_by_key_and_in_order_and_removals_come_first() {
    use crate::model::{Item, ItemChange, ItemQuery, ItemRange};
    on_each_engine(|subject| {
        let [own, other] = subject
            .family()
            .map(|session| subject.engine.open(&session.id, WaitPolicy::Full).unwrap().unwrap().access);
        let range = |first, last| ItemRange { bucket: "a".into(), first, last };
        let write = |removals, keys: &[(&str, i64)]| {
            let item =
                |&(bucket, number): &(&str, i64)| Item { bucket: bucket.into(), number, value: user(bucket) };
            let items = ItemChange { removals, puts: keys.iter().map(item).collect() };
            let mut change = |_: &mut dyn Snapshot| {
                Ok(Change { items: Some(std::borrow::Cow::Borrowed(&items)), ..Change::default() })
            };
            own.write(WaitPolicy::Full, Commit::Synced, &mut change).unwrap();
        };
        let found = |access: &dyn SessionAccess, query: ItemQuery| -> Result<String> {
            let mut items = Vec::new();
            access.read(WaitPolicy::Full, Reach::Seen, &mut |snapshot| {
                snapshot.items(&query).map(|all| items = all)
            })?;
            assert!(items.iter().all(|item| item.value == user(&item.bucket)));
            Ok(items
                .iter()
                .map(|item| format!("{}{}", item.bucket, item.number))
                .collect::<Vec<_>>()
                .join(" "))
        };
        write(vec![], &[("a", 10), ("a", 2), ("a", 3), ("a", 4), ("B", 1), ("a b", 1)]);
        write(vec![range(2, 4)], &[("a", 3), ("a", 1)]);
        let within = |is_descending| ItemQuery::Within { range: range(1, 10), is_descending, limit: 2 };
        let keys = vec![("a".into(), 10), ("a".into(), 2), ("B".into(), 1)];
        let queries = [ItemQuery::page_after(None), within(false), within(true), ItemQuery::At { keys }];
        let answers = queries.map(|query| found(&*own, query).unwrap());
        assert_eq!(answers, ["B1 a1 a3 a10 a b1", "a1 a3", "a10 a3", "a10 B1"]);
        assert_eq!(found(&*other, ItemQuery::page_after(None)).unwrap(), "");
        subject.damage(["items"; 2], "value = 'nonsense' WHERE number = 3");
        assert_eq!(found(&*own, within(true)).unwrap_err().kind(), ErrorKind::Corrupt);
    });
}
