//! The journal's rules.

use std::collections::BTreeMap;

use super::record::{Record, RecordKey};
use super::records::ToolStatus::{
    Approved, AwaitingApproval, Denied, Finished, Interrupted, Requested, Started,
};
use super::records::{CallRef, Request, Run, RunStatus, ToolCall, ToolStatus, Turn};
use super::transition::Transition;
use super::unfinished::Unfinished;
use crate::base::{Error, ErrorKind, Result, Text, json};

/// The journal's state, wherever it is kept.
pub trait Records {
    /// The record with this key.
    fn record(&self, key: &RecordKey) -> Result<Option<Record>>;

    /// Whether no record has this key. A store may say so without looking, if its write then checks that.
    fn lacks(&self, key: &RecordKey) -> Result<bool> {
        Ok(self.record(key)?.is_none())
    }
}

impl Records for BTreeMap<RecordKey, Record> {
    fn record(&self, key: &RecordKey) -> Result<Option<Record>> {
        Ok(self.get(key).cloned())
    }
}

/// The records that `transition`, made at the time `at`, writes: last the one that it names.
pub fn reduce(records: &impl Records, transition: &Transition, at: &Text) -> Result<Vec<Record>> {
    match transition.clone() {
        Transition::StartRun { run_id } => {
            Ok(vec![new(records, Record::Run(Run::started(run_id, at.clone(), false)))?])
        }
        Transition::StartGuardedRun { run_id } => {
            Ok(vec![new(records, Record::Run(Run::started(run_id, at.clone(), true)))?])
        }
        Transition::Hold { run_id } => Ok(vec![new(
            records,
            Record::Run(Run { is_hold: true, ..Run::started(run_id, at.clone(), false) }),
        )?]),
        Transition::CancelRun { run_id } => {
            Ok(vec![Record::Run(Run { is_cancelled: true, ..running(records, &run_id, "run_ended")? })])
        }
        Transition::EndRun { run_id, outcome } => end(records, &run_id, outcome.into(), None, at),
        Transition::FailRun { run_id, error } => {
            end(records, &run_id, RunStatus::Interrupted, Some(error), at)
        }
        Transition::AcceptRequest { request_id: id, run_id } => {
            running(records, &run_id, "run_ended")?;
            Ok(vec![new(records, Record::Request(Request { id, run_id }))?])
        }
        Transition::SetUnfinished { unfinished } => Ok(vec![Record::Unfinished(unfinished)]),
        Transition::StartTurn { run_id, turn_id } => {
            let run = running(records, &run_id, "run_ended")?;
            if let Some(open) = unfinished_turn(records, &run)? {
                return Err(refusal(
                    "turn_open",
                    &format!("finish turn {} before starting another", open.id),
                ));
            }
            let turn = Turn { id: turn_id.clone(), run_id, finished: false, checkpoint: None };
            Ok(vec![
                Record::Run(Run { last_turn_id: Some(turn_id), ..run }),
                new(records, Record::Turn(turn))?,
            ])
        }
        Transition::Checkpoint { turn_id, checkpoint } => {
            Ok(vec![Record::Turn(Turn { checkpoint: Some(checkpoint), ..open_turn(records, &turn_id)? })])
        }
        Transition::FinishTurn { turn_id } => {
            Ok(vec![Record::Turn(Turn { finished: true, ..open_turn(records, &turn_id)? })])
        }
        Transition::RequestTool { entry_id, call_id, tool_name } => {
            let (operation_id, reason, result) = (None, None, None);
            let call = ToolCall {
                entry_id,
                call_id,
                tool_name,
                status: Requested,
                idempotent: false,
                attempts: 0,
                operation_id,
                reason,
                result,
                terminates: false,
            };
            Ok(vec![new(records, Record::Call(call))?])
        }
        Transition::AskApproval { call } => {
            advance(records, call, &[Requested], |call| call.status = AwaitingApproval)
        }
        Transition::AnswerApproval { call, approved, reason } => {
            advance(records, call, &[AwaitingApproval], |call| {
                call.status = if approved { Approved } else { Denied };
                call.reason = reason;
            })
        }
        Transition::StartTool { call, idempotent, operation_id } => {
            advance(records, call, &[Requested, Approved, Interrupted], |call| {
                call.status = Started;
                call.idempotent = idempotent;
                call.attempts = call.attempts.saturating_add(1);
                call.operation_id = operation_id.or(call.operation_id.take());
            })
        }
        Transition::SetOperationId { call, operation_id } => {
            advance(records, call, &[Started, Interrupted], |call| call.operation_id = Some(operation_id))
        }
        Transition::FinishTool { call, result } => advance(records, call, &[Started, Interrupted], |call| {
            call.status = Finished;
            call.result = Some(result);
        }),
        Transition::CancelTool { call, reason } => advance(records, call, &[Requested, Approved], |call| {
            call.status = Denied;
            call.reason = Some(reason);
        }),
        Transition::RefuseTool { call, reason, terminates } => {
            advance(records, call, &[Requested, AwaitingApproval, Approved, Denied], |call| {
                call.reason = call.reason.take().filter(|_| call.status == Denied).or(Some(reason));
                (call.status, call.terminates) = (Denied, terminates);
            })
        }
        Transition::InterruptTool { call } => {
            advance(records, call, &[Started], |call| call.status = Interrupted)
        }
    }
}

fn end(
    records: &impl Records,
    id: &Text,
    status: RunStatus,
    error: Option<Text>,
    at: &Text,
) -> Result<Vec<Record>> {
    let run = running(records, id, "duplicate_run_terminal")?;
    let status =
        if run.is_cancelled && status == RunStatus::Interrupted { RunStatus::Cancelled } else { status };
    let turn = unfinished_turn(records, &run)?.map(|turn| Record::Turn(Turn { finished: true, ..turn }));
    Ok(turn
        .into_iter()
        .chain([Record::Run(Run { status, ended_at: Some(at.clone()), error, ..run })])
        .collect())
}

pub(crate) fn run(records: &(impl Records + ?Sized), id: &Text) -> Result<Option<Run>> {
    match records.record(&RecordKey::Run(id.clone()))? {
        Some(Record::Run(run)) => Ok(Some(run)),
        _ => Ok(None),
    }
}

pub(crate) fn unfinished(records: &(impl Records + ?Sized)) -> Result<Option<Unfinished>> {
    match records.record(&RecordKey::Unfinished)? {
        Some(Record::Unfinished(unfinished)) => Ok(Some(unfinished)),
        _ => Ok(None),
    }
}

/// The turn, if it still takes events and checkpoints.
pub(crate) fn open_turn(records: &(impl Records + ?Sized), id: &Text) -> Result<Turn> {
    match records.record(&RecordKey::Turn(id.clone()))? {
        Some(Record::Turn(turn)) if turn.finished => {
            Err(refusal("turn_finished", &format!("turn {id} is already finished")))
        }
        Some(Record::Turn(turn)) => Ok(turn),
        _ => Err(unknown(&RecordKey::Turn(id.clone()))),
    }
}

/// The unfinished turn of a run, which must not have ended.
pub(crate) fn current_turn(records: &impl Records, run_id: &Text) -> Result<Option<Turn>> {
    unfinished_turn(records, &running(records, run_id, "run_ended")?)
}

pub(crate) fn tool_call(
    records: &(impl Records + ?Sized),
    entry_id: &Text,
    call_id: &Text,
) -> Result<Option<ToolCall>> {
    match records.record(&RecordKey::Call(CallRef::new(entry_id, call_id)))? {
        Some(Record::Call(call)) => Ok(Some(call)),
        _ => Ok(None),
    }
}

pub(crate) fn running(records: &impl Records, id: &Text, rule: &str) -> Result<Run> {
    match records.record(&RecordKey::Run(id.clone()))? {
        Some(Record::Run(run)) if run.status == RunStatus::Running => Ok(run),
        Some(Record::Run(run)) => {
            Err(refusal(rule, &format!("run {id} has already ended as {}", json::encode(&run.status)?)))
        }
        _ => Err(unknown(&RecordKey::Run(id.clone()))),
    }
}

fn unfinished_turn(records: &impl Records, run: &Run) -> Result<Option<Turn>> {
    let Some(id) = run.last_turn_id.clone() else { return Ok(None) };
    match records.record(&RecordKey::Turn(id))? {
        Some(Record::Turn(turn)) if !turn.finished => Ok(Some(turn)),
        _ => Ok(None),
    }
}

fn advance(
    records: &impl Records,
    call: CallRef,
    allowed: &[ToolStatus],
    change: impl FnOnce(&mut ToolCall),
) -> Result<Vec<Record>> {
    let key = RecordKey::Call(call);
    let Some(Record::Call(mut call)) = records.record(&key)? else { return Err(unknown(&key)) };
    if !allowed.contains(&call.status) {
        let (status, allowed) = (json::encode(&call.status)?, json::encode(&allowed)?);
        return Err(refusal(
            "invalid_tool_transition",
            &format!("{} is {status}, not one of {allowed}", name(&key)),
        ));
    }
    change(&mut call);
    Ok(vec![Record::Call(call)])
}

fn new(records: &impl Records, record: Record) -> Result<Record> {
    if records.lacks(&record.key())? {
        return Ok(record);
    }
    Err(ErrorKind::AlreadyExists.because(format!("The journal already has {}", name(&record.key()))))
}

fn name(key: &RecordKey) -> String {
    match key {
        RecordKey::Run(id) => format!("run {id}"),
        RecordKey::Turn(id) => format!("turn {id}"),
        RecordKey::Call(call) => format!("tool call {}", call.call_id),
        RecordKey::Request(id) => format!("request {id}"),
        RecordKey::Unfinished => "an unfinished run".to_owned(),
    }
}

fn unknown(key: &RecordKey) -> Error {
    ErrorKind::NotFound.because(format!("The journal has no {}", name(key)))
}

fn refusal(rule: &str, reason: &str) -> Error {
    ErrorKind::Conflict.because(format!("{reason} ({rule})"))
}
