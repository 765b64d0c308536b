//! Where in a recording to cut the power.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::kind::Kind;
use crate::tape::{Change, Event, Role};
use crate::workload::Recording;

pub const IN_BACKGROUND: &str = "in background work";
/// A checkpoint has restarted the log without emptying it, so old frames lie beyond the new ones.
pub const IN_REUSED_LOG: &str = "in a reused log";
/// What a truncation removes is in no journal, so it must not overtake the commit.
pub const AFTER_TRUNCATION: &str = "just after a truncation";
pub const AFTER_ACKNOWLEDGEMENT: &str = "just after an acknowledgement";
pub const AFTER_UNSYNCED_STEP: &str = "just after a run's start or end";
pub const WHILE_TOOL_RUNS: &str = "while a tool runs";

/// A point between two steps of a tape.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moment {
    /// How many steps came before it.
    pub steps: usize,
    /// How many operations had begun.
    pub begun: usize,
    /// How many had been acknowledged.
    pub acknowledged: usize,
    /// The same, without the unsynced steps that came last.
    pub promised: usize,
    /// How many had been acknowledged when the log, or a journal's folder, was last synced.
    /// Only later ones are "last writes".
    pub settled: usize,
    /// Whether a step beside it is anything but a write. Those are few, and where most can go wrong.
    is_at_edge: bool,
}

/// The moments of a recording, by what was going on.
pub struct Moments(BTreeMap<&'static str, Vec<Moment>>);

impl Moments {
    pub fn of(Recording { tape, operations, .. }: &Recording) -> Self {
        let is_write = |event: &Event| matches!(event, Event::Change(_, Change::Write { .. }));
        let (mut groups, mut now) = (BTreeMap::<_, Vec<_>>::new(), Moment::default());
        let (mut log_has_frames, mut log_is_reused) = (false, false);
        for step in &tape.steps {
            match &step.event {
                Event::Begin => now.begun += 1,
                Event::Acknowledge => {
                    now.acknowledged += 1;
                    if operations[now.acknowledged - 1] != Kind::UnsyncedStep {
                        now.promised = now.acknowledged;
                    }
                }
                Event::Sync(file) if tape.roles[*file] == Role::Log => now.settled = now.acknowledged,
                // The journal of an earlier transaction can no longer come back and undo it.
                Event::SyncFolder => now.settled = now.acknowledged,
                Event::Change(file, change) if tape.roles[*file] == Role::Log => match change {
                    Change::Write { offset: 0, .. } => log_is_reused = log_has_frames,
                    Change::Write { .. } => log_has_frames = true,
                    Change::Truncate(_) => (log_has_frames, log_is_reused) = (false, false),
                },
                Event::Delete(Role::Log) => (log_has_frames, log_is_reused) = (false, false),
                _ => {}
            }
            now.steps += 1;
            now.is_at_edge =
                !is_write(&step.event) || tape.steps.get(now.steps).is_none_or(|next| !is_write(&next.event));
            let group = match step.event {
                Event::Begin => None,
                Event::Acknowledge => Some(AFTER_ACKNOWLEDGEMENT),
                _ if step.in_background => Some(IN_BACKGROUND),
                _ => (now.begun > now.acknowledged).then(|| operations[now.begun - 1].label()),
            };
            let truncated = matches!(step.event, Event::Change(_, Change::Truncate(_)));
            let follows = |kind| group == Some(AFTER_ACKNOWLEDGEMENT) && operations[now.begun - 1] == kind;
            let also = [
                truncated.then_some(AFTER_TRUNCATION),
                log_is_reused.then_some(IN_REUSED_LOG),
                follows(Kind::ToolStart).then_some(WHILE_TOOL_RUNS),
                follows(Kind::UnsyncedStep).then_some(AFTER_UNSYNCED_STEP),
            ];
            for group in also.into_iter().chain([group]).flatten() {
                groups.entry(group).or_default().push(now);
            }
        }
        Self(groups)
    }

    /// Takes from each of the groups in turn, so that long operations do not get all the cuts. In tape order.
    pub fn choose(
        &self,
        groups: &[&'static str],
        count: usize,
        rng: &mut Rng,
    ) -> Vec<(&'static str, Moment)> {
        let present = groups.iter().filter_map(|group| Some((*group, self.0.get(group)?)));
        let choose_one = |(group, moments): (_, &Vec<Moment>)| {
            let edges: Vec<_> = moments.iter().filter(|moment| moment.is_at_edge).collect();
            (group, *rng.choice(edges).filter(|_| rng.bool()).or_else(|| rng.choice(moments)).unwrap())
        };
        let mut chosen: Vec<_> = present.cycle().take(count).map(choose_one).collect();
        chosen.sort_by_key(|(_, moment)| moment.steps);
        chosen
    }
}
