//! Plans what to do about the tool calls that a killed or failed run left without a result.
//!
//! A host looks at [`Session::status`], takes the session with [`Session::take`], asks
//! for a plan, runs the calls that the plan tells it to, appends the results and ends its run.

use serde::Serialize;

use super::append::Terms;
use super::appender::Appended;
use super::claim::OpenRuns;
use super::lookup;
use super::placement::{Placement, Role};
use super::session::Session;
use super::standing::{self, open_calls};
use crate::base::{Json, Result, Text};
use crate::engine::{Change, Snapshot};
use crate::model::{
    CallBlock, CallRef, ContextMessage, Entry, JournalBatch, Message, RecoveryOptions, ToolCall, ToolStatus,
    Transition, Verdict, View, recovery, tool_call, tree,
};

/// Where a session stands.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Status {
    /// The calls of the last response that have no result.
    pub open_calls: Vec<OpenCall>,
    /// Runs whose handle is still open somewhere.
    pub live_runs: Vec<Text>,
    /// Runs that have not ended, although their handle is gone.
    pub dead_runs: Vec<Text>,
    /// Whether the context ends with a prompt, or with a full set of results that did not end their run, and that run was not cancelled.
    pub awaits_model: bool,
    /// Whether it awaits the model, and no run is live.
    pub can_continue: bool,
}

/// A tool call that has no result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct OpenCall {
    /// The assistant entry that asked for it.
    pub entry_id: Text,
    /// The provider's id for it.
    pub call_id: Text,
    /// The tool.
    pub tool_name: Text,
}

/// What to do with each open call of the last response.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct RecoveryPlan {
    /// The response that made the calls.
    pub response: ContextMessage,
    /// Whether they must run one after another.
    pub is_sequential: bool,
    /// Whether their run was cancelled, so that none may be run or retried.
    pub is_cancelled: bool,
    /// In the order of the response.
    pub calls: Vec<PlannedCall>,
}

/// An open call and what to do with it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct PlannedCall {
    /// Which call it is.
    pub call: OpenCall,
    /// Its `toolCall` block, which holds the arguments.
    pub block: Json,
    /// What the tool recorded for looking the call up in an outside system.
    pub operation_id: Option<Text>,
    /// Whether a fork has it from its source, which may yet run it. It must not be retried here.
    pub is_inherited: bool,
    /// What to do.
    pub verdict: Verdict,
}

impl Session {
    /// Where the session stands at this handle's leaf. It reads only the end of the context.
    pub fn status(&self) -> Result<Status> {
        self.read(|snapshot| status_at(snapshot, self.leaf.as_ref()))
    }

    /// [`Session::refresh`] and [`Session::status`] at one moment, so that no run can end between the two.
    pub fn refresh_status(&mut self) -> Result<Status> {
        let (status, leaf, count) = self.read(|snapshot| {
            let (leaf, count) = (snapshot.state().leaf.clone(), snapshot.state().count);
            Ok((status_at(snapshot, leaf.as_ref())?, leaf, count))
        })?;
        self.carry_to(leaf, count);
        Ok(status)
    }

    /// Judges the open calls, if there are any, and journals those that may have started as interrupted. The
    /// caller must hold the session's only live run.
    pub fn plan_recovery(&mut self, options: &RecoveryOptions) -> Result<Option<RecoveryPlan>> {
        let view = self.read(|snapshot| lookup::end_of_context(snapshot, self.leaf.as_ref()))?;
        let Some(open) = self.read(|snapshot| open_calls(snapshot.journal(), &view))? else {
            return Ok(None);
        };
        let (entry_id, response) = (&open.response.entry_id, Message::new(open.response.message.as_str()));
        let is_sequential = response.calls().iter().any(|call| options.sequential_tools.contains(&call.name));
        let (calls, is_cancelled) = self.write(|snapshot| {
            let is_cancelled = standing::is_cancelled(snapshot.journal(), &view)?;
            let (mut batch, mut calls) = (JournalBatch::new(snapshot.journal()), Vec::new());
            let mut is_held_up = false;
            for call in &open.calls {
                let mut record = tool_call(&batch, entry_id, &call.id)?;
                let is_too_late = match record.as_ref().map(|record| record.status) {
                    Some(ToolStatus::AwaitingApproval) => open.is_overtaken || options.is_before_prompt,
                    Some(ToolStatus::Requested) => open.is_overtaken,
                    _ => false,
                };
                if is_too_late {
                    let (reference, reason) = (CallRef::new(entry_id, &call.id), recovery::overtaken());
                    batch
                        .push(Transition::RefuseTool { call: reference, reason, terminates: false }, None)?;
                    record = tool_call(&batch, entry_id, &call.id)?;
                }
                let mut verdict = if is_held_up {
                    Verdict::AwaitApproval
                } else {
                    recovery::judge(&response, call, record.as_ref(), options)?
                };
                if is_cancelled && verdict == Verdict::Run {
                    verdict = Verdict::Unknown { message: recovery::stand_in_result(call, record.as_ref())? };
                }
                is_held_up = is_sequential && verdict == Verdict::AwaitApproval;
                let is_inherited = record.is_none() && self.record.header.is_fork();
                match &mut verdict {
                    Verdict::Unknown { message } if is_inherited => *message = recovery::inherited(call)?,
                    Verdict::Run | Verdict::Unknown { .. } => {
                        mark_interrupted(&mut batch, entry_id, call, record.as_ref())?;
                    }
                    _ => {}
                }
                let (block, operation_id) =
                    (Json::parse(call.json)?, record.and_then(|record| record.operation_id));
                let call = open_call(entry_id, call);
                calls.push(PlannedCall { call, block, operation_id, is_inherited, verdict });
            }
            Ok((Change { journal: batch.steps, ..Change::default() }, (calls, is_cancelled)))
        })?;
        Ok(Some(RecoveryPlan { response: open.response.clone(), is_sequential, is_cancelled, calls }))
    }

    /// Appends `toolResult` messages, all or none. If the run ended with an error message, they go in its
    /// place, so that they directly follow their call. That message stays in the session, off the branch.
    pub fn append_results(&mut self, results: &[Json]) -> Result<Appended> {
        let is_no_error =
            |entry: &Entry| !Message::of(entry).is_some_and(|message| message.stopped_with("error"));
        self.append_at_leaf(Terms::placed(Placement::Run), Role::Answer, |appender| {
            let leaf = appender.leaf_id().cloned();
            let path = tree::walk(appender.snapshot, leaf.as_ref(), is_no_error)?;
            let mut parent = path.first().map(|(_, entry)| entry.id().clone());
            for result in results {
                appender.push_new(
                    "message",
                    parent.as_ref(),
                    &[("message", Some(result.as_str().to_owned()))],
                )?;
                parent = appender.leaf_id().cloned();
            }
            Ok(())
        })
    }
}

fn status_at(snapshot: &mut dyn Snapshot, leaf: Option<&Text>) -> Result<Status> {
    let view = lookup::end_of_context(snapshot, leaf)?;
    status_of(snapshot, &view)
}

/// `view` is the context, or its end.
pub(super) fn status_of(snapshot: &dyn Snapshot, view: &View) -> Result<Status> {
    let open_calls = open_calls(snapshot.journal(), view)?.map_or_else(Vec::new, |open| {
        open.calls.iter().map(|call| open_call(&open.response.entry_id, call)).collect()
    });
    let awaits_model = open_calls.is_empty() && standing::awaits_model(snapshot.journal(), view)?;
    let OpenRuns { live, dead } = OpenRuns::read(snapshot.journal())?;
    Ok(Status {
        can_continue: awaits_model && live.is_empty(),
        awaits_model,
        open_calls,
        live_runs: live,
        dead_runs: dead.into_iter().map(|(id, _)| id).collect(),
    })
}

fn open_call(entry_id: &Text, call: &CallBlock) -> OpenCall {
    OpenCall { entry_id: entry_id.clone(), call_id: call.id.clone(), tool_name: call.name.clone() }
}

/// A call with no record gets one, so that a kill from here on does not make it look as if it had never started.
fn mark_interrupted(
    batch: &mut JournalBatch,
    entry_id: &Text,
    call: &CallBlock,
    record: Option<&ToolCall>,
) -> Result<()> {
    let reference = CallRef::new(entry_id, &call.id);
    if record.is_none() {
        let (entry_id, call_id, tool_name) = (entry_id.clone(), call.id.clone(), call.name.clone());
        batch.push(Transition::RequestTool { entry_id, call_id, tool_name }, None)?;
        batch.push(
            Transition::StartTool { call: reference.clone(), idempotent: false, operation_id: None },
            None,
        )?;
    }
    if record.is_none_or(|record| record.status == ToolStatus::Started) {
        batch.push(Transition::InterruptTool { call: reference }, None)?;
    }
    Ok(())
}
