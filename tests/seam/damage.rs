//! Damage is reported where it is, and hides nothing else.

use super::family::of_user;
use super::subjects::on_each_engine;
use crate::base::ErrorKind;
use crate::engine::position::{pos, whole};
use crate::engine::*;
use crate::model::{List, Transition};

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
fn a_damaged_session_on_a_list_keeps_its_place_and_hides_no_other() {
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
