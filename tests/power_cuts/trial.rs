//! One recording, and many power cuts in it.

use fastrand::Rng;
use pi_session_sqlite::{Durability, JournalMode, StoreOptions};

use crate::disk::{Disk, Image};
use crate::kind::Kind;
use crate::moments::{
    AFTER_ACKNOWLEDGEMENT, AFTER_TRUNCATION, IN_BACKGROUND, IN_REUSED_LOG, Moment, Moments, WHILE_TOOL_RUNS,
};
use crate::reruns;
use crate::tally::Tally;
use crate::tape::Syncs;
use crate::verdict::{Fault, Judge};
use crate::workload::{self, Script};

pub const LOST_LAST_WRITES: &str = "cuts undid acknowledged writes";

#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub durability: Durability,
    pub journal_mode: JournalMode,
    /// The durability whose promise the store is held to.
    pub promise: Durability,
    pub syncs: Syncs,
    pub script: Script,
    pub seed: u64,
}

pub struct Failure {
    pub fault: Fault,
    pub group: &'static str,
    pub moment: Moment,
    pub image: Image,
}

impl Trial {
    pub fn new(durability: Durability, journal_mode: JournalMode) -> Self {
        Self {
            durability,
            journal_mode,
            promise: durability,
            syncs: Syncs::Honoured,
            script: Script::Mixed,
            seed: 0,
        }
    }

    /// The groups of moments that are cut.
    pub fn targets(&self) -> Vec<&'static str> {
        let (mut targets, with_log) = match self.script {
            Script::Mixed => {
                let kinds = [
                    Kind::CreateStore,
                    Kind::CreateSession,
                    Kind::Append,
                    Kind::Batch,
                    Kind::Group,
                    Kind::Fork,
                    Kind::ForkAt,
                    Kind::Delete,
                    Kind::Pack,
                    Kind::Transitions,
                    Kind::ToolStart,
                    Kind::Step,
                    Kind::UnsyncedStep,
                    Kind::HostValue,
                    Kind::Search,
                ];
                (
                    [
                        &kinds.map(Kind::label)[..],
                        &[AFTER_ACKNOWLEDGEMENT; 2],
                        &[AFTER_TRUNCATION; 2],
                        &[WHILE_TOOL_RUNS],
                    ]
                    .concat(),
                    Kind::Close.label(),
                )
            }
            Script::Flooded => (vec![IN_BACKGROUND, Kind::Flood.label(), IN_BACKGROUND], IN_REUSED_LOG),
        };
        targets.extend((self.journal_mode != JournalMode::Rollback).then_some(with_log));
        targets
    }

    pub fn run(&self, cuts: usize, tally: &mut Tally) -> Vec<Failure> {
        self.run_at(&self.targets(), cuts, tally)
    }

    pub fn run_at(&self, targets: &[&'static str], cuts: usize, tally: &mut Tally) -> Vec<Failure> {
        let options = StoreOptions {
            durability: self.durability,
            journal_mode: self.journal_mode,
            ..StoreOptions::default()
        };
        let mut rng = Rng::with_seed(self.seed);
        let recording = workload::record(self.script, &options, self.syncs, rng.u64(..));
        let judge = Judge::new(&options, &recording.history);
        let (mut disk, mut played, mut failures) = (Disk::default(), 0, Vec::new());
        for (group, moment) in Moments::of(&recording).choose(targets, cuts, &mut rng) {
            recording.tape.steps[played..moment.steps].iter().for_each(|step| disk.play(&step.event));
            played = moment.steps;
            // Now and then all reaches the disk, and then neither durability may lose anything.
            let is_intact = rng.u8(..20) == 0;
            let image = if is_intact { disk.intact() } else { disk.cut(&mut rng, tally) };
            let keeps_all = is_intact || self.promise == Durability::Power;
            let least = match (is_intact, keeps_all) {
                (true, _) => moment.acknowledged,
                (false, true) => moment.promised,
                (false, false) => moment.settled,
            };
            // Each examination writes to its store, and so gets files of its own.
            let restored = || {
                let folder = tempfile::tempdir().unwrap();
                image.save(folder.path());
                folder
            };
            tally.add(group);
            let mut outcome = judge.examine(restored().path(), least..=moment.begun, rng.u8(..10) == 0);
            if keeps_all && matches!(outcome, Ok(_) | Err(Fault::Lost(_))) {
                let acknowledged = &recording.history[moment.acknowledged];
                outcome = reruns::require_none(restored().path(), &options, acknowledged, tally).and(outcome);
            }
            match outcome {
                Ok(kept) if kept < moment.acknowledged => tally.add(LOST_LAST_WRITES),
                Ok(_) => {}
                Err(fault) => failures.push(Failure { fault, group, moment, image }),
            }
        }
        failures
    }
}
