//! What the end of a context and the journal together say is still to be done.

use crate::base::Result;
use crate::model::recovery::Unanswered;
use crate::model::{ContextMessage, Message, Records, Stage, ToolStatus, View, journal, recovery, tool_call};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owed {
    Nothing,
    /// Calls are to be settled, or the model is to be asked.
    Answer,
    /// A call awaits approval. Another may have got one, and has yet to run.
    Approval {
        has_approved: bool,
    },
    /// The last response is an error, which only asking again replaces.
    Retry,
}

/// `view` is the context, or its end.
pub(super) fn owed(records: &dyn Records, view: &View) -> Result<Owed> {
    let Some(open) = open_calls(records, view)? else {
        let otherwise = if recovery::has_failed(view) { Owed::Retry } else { Owed::Nothing };
        return Ok(if awaits_model(records, view)? { Owed::Answer } else { otherwise });
    };
    let mut statuses = Vec::new();
    for call in &open.calls {
        statuses.extend(tool_call(records, &open.response.entry_id, &call.id)?.map(|record| record.status));
    }
    Ok(if !open.is_overtaken && statuses.contains(&ToolStatus::AwaitingApproval) {
        Owed::Approval { has_approved: statuses.contains(&ToolStatus::Approved) }
    } else {
        Owed::Answer
    })
}

/// Behind a prompt, only the calls that the journal knows count. Whoever made the others has given them up.
pub(super) fn open_calls<'v>(records: &dyn Records, view: &'v View) -> Result<Option<Unanswered<'v>>> {
    let Some(mut open) = recovery::find_unanswered(view) else { return Ok(None) };
    if open.is_overtaken {
        for call in std::mem::take(&mut open.calls) {
            open.calls.extend(tool_call(records, &open.response.entry_id, &call.id)?.map(|_| call));
        }
    }
    Ok((!open.calls.is_empty()).then_some(open))
}

/// For a context that has no open calls.
pub(super) fn awaits_model(records: &dyn Records, view: &View) -> Result<bool> {
    Ok(recovery::awaits_model(view) && !has_terminated(records, view)? && !is_cancelled(records, view)?)
}

/// Whether the work for its last prompt has been cancelled where it stands.
pub(super) fn is_cancelled(records: &dyn Records, view: &View) -> Result<bool> {
    let stage = journal::unfinished(records)?.map(|unfinished| unfinished.stage);
    Ok(matches!(stage, Some(Stage::Cancelled { at }) if at.as_ref() == recovery::last_word(view)))
}

/// Whether the context ends with results that all have `terminate`, at which pi ends a run.
fn has_terminated(records: &dyn Records, view: &View) -> Result<bool> {
    let mut messages = view.messages.iter().map(|item| Message::new(item.message.as_str()));
    let ends_with_result =
        messages.rfind(|last| !recovery::is_aside(last)).is_some_and(|last| last.has_role("toolResult"));
    let Some(response) = recovery::last_response(&view.messages).filter(|_| ends_with_result) else {
        return Ok(false);
    };
    let ContextMessage { entry_id, message } = &view.messages[response];
    let calls = Message::new(message.as_str()).calls();
    for call in &calls {
        if !tool_call(records, entry_id, &call.id)?.is_some_and(|record| record.ends_run()) {
            return Ok(false);
        }
    }
    Ok(!calls.is_empty())
}
