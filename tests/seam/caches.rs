//! The search index and the tallies hold what they were given, and nothing stale.

use super::family::{clauses, said};
use super::subjects::on_each_engine;
use crate::base::ErrorKind;
use crate::engine::position::pos;
use crate::engine::*;
use crate::model::{Header, NewSession, Replay};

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
