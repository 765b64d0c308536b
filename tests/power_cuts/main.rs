//! After a power cut a store is sound, and has lost no more than its durability allows. By default that is
//! at most a run's start or end, and so no tool runs twice.
//!
//! A VFS records a workload's writes and syncs. For many moments of that recording, a simulated disk drops,
//! tears and reorders what was not synced, and the store is opened on what is left.
//!
//! `POWER_CUTS` sets the number of cuts. The disk follows the unix VFS in when a folder is synced.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod disk;
mod entries;
mod kind;
mod model;
mod moments;
mod redactions;
mod reruns;
mod tally;
mod tape;
mod trial;
mod verdict;
mod vfs;
mod workload;

use pi_session_sqlite::Durability::{Power, Process};
use pi_session_sqlite::JournalMode::{Rollback, Wal};
use pi_session_sqlite::StoreOptions;

use moments::{AFTER_TRUNCATION, AFTER_UNSYNCED_STEP, WHILE_TOOL_RUNS};
use tally::Tally;
use tape::Syncs;
use trial::{Failure, LOST_LAST_WRITES, Trial};
use verdict::Fault;
use workload::Script;

/// Fewer could miss a kind of operation or of harm.
const QUICK_CUTS: usize = 400;
const CUTS_PER_ROUND: usize = 500;
/// One cut in so many falls in a flooded store, which is slow to check.
const FLOODED_ONE_IN: usize = 25;

#[test]
fn a_power_cut_takes_no_more_than_the_durability_allows() {
    let cuts =
        std::env::var("POWER_CUTS").map_or(QUICK_CUTS, |cuts| cuts.parse().expect("POWER_CUTS is no number"));
    assert!(cuts >= QUICK_CUTS, "POWER_CUTS must be at least {QUICK_CUTS}");
    let defaults = StoreOptions::default();
    let setups = [
        Trial { promise: Power, ..Trial::new(defaults.durability, defaults.journal_mode) },
        Trial::new(Power, Rollback),
        Trial::new(Process, Wal),
        Trial::new(Process, Rollback),
    ];
    let (mut total, mut seeds) = (Tally::default(), 1..);
    for (setup, cuts) in setups.into_iter().zip(shares(cuts, setups.len())) {
        let mut tally = Tally::default();
        for cuts in shares(cuts, cuts.div_ceil(CUTS_PER_ROUND)) {
            let flooded = cuts / FLOODED_ONE_IN;
            for (script, cuts) in [(Script::Mixed, cuts - flooded), (Script::Flooded, flooded)] {
                let trial = Trial { script, seed: seeds.next().unwrap(), ..setup };
                require_none(&trial, &trial.run(cuts, &mut tally));
            }
        }
        require_coverage(setup, &tally);
        total.absorb(tally);
    }
    // Rare in any one setup.
    for harm in ["creations undone", "deletions undone", "truncations undone"] {
        assert!(total.count(harm) > 0, "no {harm}: {total}");
    }
    println!("{cuts} power cuts, no fault: {total}");
}

/// SQLite shortens the database after deleting the journal, which lacks the pages cut off. Unless the
/// deletion is synced first, the journal can come back and undo the transaction only in part.
#[test]
fn a_rollback_journal_never_comes_back_to_a_shortened_database() {
    for seed in 11..=14 {
        let (trial, mut tally) = (Trial { seed, ..Trial::new(Process, Rollback) }, Tally::default());
        require_none(&trial, &trial.run_at(&[AFTER_TRUNCATION], 30, &mut tally));
        assert!(tally.count(AFTER_TRUNCATION) > 0, "nothing was truncated in {trial:?}");
    }
}

#[test]
fn by_default_a_power_cut_can_undo_the_start_or_end_of_a_run_and_no_more() {
    let (trial, mut tally) = (Trial::new(Power, Wal), Tally::default());
    require_none(&trial, &trial.run_at(&[AFTER_UNSYNCED_STEP], 40, &mut tally));
    assert!(tally.count(LOST_LAST_WRITES) > 0, "each was synced: {tally}");
}

#[test]
fn without_syncs_power_loses_acknowledged_writes() {
    for journal_mode in [Wal, Rollback] {
        let faults = faults_of(Trial { syncs: Syncs::Ignored, ..Trial::new(Power, journal_mode) });
        assert!(faults.iter().any(|fault| matches!(fault, Fault::Lost(_))), "{journal_mode:?}: {faults:?}");
    }
}

#[test]
fn without_syncs_process_is_damaged() {
    for journal_mode in [Wal, Rollback] {
        let faults = faults_of(Trial { syncs: Syncs::Ignored, ..Trial::new(Process, journal_mode) });
        assert!(
            faults.iter().any(|fault| matches!(fault, Fault::Damaged(_))),
            "{journal_mode:?}: {faults:?}"
        );
    }
}

/// With the log, the two differ only in the sync of each commit. The test notices the lack of just that one.
#[test]
fn process_does_not_keep_the_promise_of_power() {
    let faults = faults_of(Trial { promise: Power, ..Trial::new(Process, Wal) });
    let is_loss = |fault: &Fault| matches!(fault, Fault::Lost(_) | Fault::RunAgain(_));
    assert!(!faults.is_empty() && faults.iter().all(is_loss), "{faults:?}");
}

#[test]
fn with_process_a_tool_can_run_twice() {
    let trial = Trial { promise: Power, ..Trial::new(Process, Wal) };
    let failures = trial.run_at(&[WHILE_TOOL_RUNS], 200, &mut Tally::default());
    let reruns = failures.iter().filter(|failure| matches!(failure.fault, Fault::RunAgain(_))).count();
    assert!(reruns > 0);
    println!("{reruns} of 200 cuts would run a tool again");
}

fn faults_of(trial: Trial) -> Vec<Fault> {
    trial.run(90, &mut Tally::default()).into_iter().map(|failure| failure.fault).collect()
}

/// Splits `total` as evenly as can be.
fn shares(total: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| (total + part) / parts)
}

/// Keeps the files, since the clock and the background thread make each recording of a seed differ a little.
fn require_none(trial: &Trial, failures: &[Failure]) {
    let Some(Failure { fault, group, moment, image }) = failures.first() else { return };
    let folder = tempfile::Builder::new().prefix("power-cut-").tempdir().unwrap().keep();
    image.save(&folder);
    panic!(
        "{} cuts failed in {trial:?}. After the first, {group} at {moment:?}, {fault}. Its files are in {}",
        failures.len(),
        folder.display()
    );
}

fn require_coverage(setup: Trial, tally: &Tally) {
    let mut wanted = vec!["writes dropped", "writes torn", "writes reordered"];
    wanted.extend(
        [Script::Mixed, Script::Flooded].into_iter().flat_map(|script| Trial { script, ..setup }.targets()),
    );
    wanted.extend((setup.durability == Process && setup.journal_mode == Wal).then_some(LOST_LAST_WRITES));
    if setup.promise == Power {
        wanted.extend([reruns::HELD_BACK, reruns::REPEATED]);
    }
    for what in wanted {
        assert!(tally.count(what) > 0, "the count of \"{what}\" is 0 in {setup:?}: {tally}");
    }
}
