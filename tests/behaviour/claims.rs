//! One run at a time has a session, and those that wait are served in the order they came.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use pi_session_sqlite::journal::{Outcome, Transition};
use pi_session_sqlite::{AbortHandle, ErrorKind, Session, Store, Text};

use crate::engines::on_each_engine;
use crate::support::create;

fn handles<const N: usize>(store: &Store) -> [Session; N] {
    create(store, "s");
    std::array::from_fn(|_| store.session(&"s".into()).unwrap())
}

fn gets_turn(session: &mut Session, run: &str) -> bool {
    session.journal().claim_in_turn(&run.into()).unwrap().is_granted
}

fn end(session: &mut Session, run: &str) {
    session
        .journal()
        .record(&[Transition::EndRun { run_id: run.into(), outcome: Outcome::Completed }])
        .unwrap();
}

#[test]
fn waiters_are_served_in_order_and_a_newcomer_does_not_pass_them() {
    on_each_engine(|store| {
        let [mut a, mut b, mut c, mut newcomer] = handles(store);
        assert_eq!(
            [gets_turn(&mut a, "a"), gets_turn(&mut b, "b"), gets_turn(&mut c, "c")],
            [true, false, false]
        );
        assert_eq!(newcomer.journal().claim(&"n".into()).unwrap().live_runs, [Text::from("a")]);
        end(&mut a, "a");
        assert!(!newcomer.journal().claim(&"n".into()).unwrap().is_granted);
        assert_eq!(
            [gets_turn(&mut a, "a2"), gets_turn(&mut c, "c"), gets_turn(&mut b, "b")],
            [false, false, true]
        );
        end(&mut b, "b");
        assert_eq!([gets_turn(&mut a, "a2"), gets_turn(&mut c, "c")], [false, true]);
    });
}

#[test]
fn a_dead_run_and_waiters_that_have_left_hold_nobody_up() {
    on_each_engine(|store| {
        let [mut owner, mut dropped, mut released, mut last] = handles(store);
        for (session, run) in [(&mut owner, "a"), (&mut dropped, "b"), (&mut released, "c"), (&mut last, "d")]
        {
            assert_eq!(gets_turn(session, run), run == "a");
        }
        drop((owner, dropped));
        assert!(!gets_turn(&mut last, "d"));
        released.journal().release(&"c".into());
        let claim = last.journal().claim_in_turn(&"d".into()).unwrap();
        assert_eq!((claim.is_granted, claim.interrupted_runs), (true, vec!["a".into()]));
    });
}

#[test]
fn threads_that_wait_never_hold_the_session_together() {
    on_each_engine(|store| {
        let (holders, turns) = (&AtomicU32::new(0), &AtomicU32::new(0));
        thread::scope(|scope| {
            for (number, mut session) in handles::<4>(store).into_iter().enumerate() {
                scope.spawn(move || {
                    for run in (0..5).map(|round| format!("{number}.{round}")) {
                        session.journal().wait_for_claim(&run.as_str().into()).unwrap();
                        assert_eq!(holders.fetch_add(1, SeqCst), 0);
                        assert_eq!(session.journal().open_runs().unwrap().len(), 1);
                        turns.fetch_add(1, SeqCst);
                        holders.fetch_sub(1, SeqCst);
                        end(&mut session, &run);
                    }
                });
            }
        });
        assert_eq!(turns.load(SeqCst), 20);
    });
}

#[test]
fn an_aborted_wait_gives_up_its_place() {
    on_each_engine(|store| {
        let ([mut owner, mut waiter], abort) = (handles(store), AbortHandle::default());
        assert_eq!([gets_turn(&mut owner, "a"), gets_turn(&mut waiter, "b")], [true, false]);
        thread::scope(|scope| {
            let waiting = scope.spawn(|| abort.run(|| waiter.journal().wait_for_claim(&"b".into())));
            abort.abort();
            assert_eq!(waiting.join().unwrap().unwrap_err().kind(), ErrorKind::Aborted);
        });
        end(&mut owner, "a");
        assert!(gets_turn(&mut owner, "c"));
    });
}
