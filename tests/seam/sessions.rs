//! Sessions come and go as a whole.

use std::collections::BTreeSet;

use super::family::{of_user, said};
use super::subjects::on_each_engine;
use crate::base::ErrorKind;
use crate::engine::position::{pos, whole};
use crate::engine::*;
use crate::model::{Header, NewSession, Replay};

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
fn a_session_is_visible_from_its_publication_until_its_delete() {
    on_each_engine(|subject| {
        let [a, b] = subject.family();
        let _draft = subject.engine.begin_draft().unwrap();
        let visible = |keys: &[SessionKey]| {
            subject.ask(|survey| Ok(BTreeSet::from_iter(survey.visible(keys)?))).unwrap()
        };
        // The draft has one of the keys after the last session's.
        let all: Vec<SessionKey> = (a.key..b.key + 10).collect();
        assert_eq!(visible(&all), [a.key, b.key].into());
        assert_eq!(visible(&[b.key]), [b.key].into());
        assert_eq!(visible(&[]), [].into());
        assert!(subject.delete(&a, true));
        assert_eq!(visible(&all), [b.key].into());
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
