//! A hash of an entry's time and content, without the ids that place it. It is part of the file format.

use crate::base::{Object, json, time};
use crate::model::context;
use crate::model::entry::Entry;

pub(crate) type Fingerprint = u64;

/// The same for an entry in every format version and dialect, and after a redaction.
pub(crate) fn fingerprint(entry: &Entry) -> Fingerprint {
    entry.original().map_or_else(|| as_written(entry), |original| original.fingerprint)
}

/// What a file has that holds the entry as it is now, if a redaction has made that another.
pub(crate) fn redacted_fingerprint(entry: &Entry) -> Option<Fingerprint> {
    entry.original().and_then(|original| Some(as_written(entry)).filter(|now| *now != original.fingerprint))
}

/// Whether `stored` is what a redaction has made of `entry`.
pub(crate) fn is_redacted_form(stored: &Entry, entry: &Entry) -> bool {
    stored.original().is_some() && stored.id() == entry.id() && fingerprint(stored) == fingerprint(entry)
}

fn as_written(entry: &Entry) -> Fingerprint {
    let fields = entry.fields();
    let member = |key| json::fingerprint(fields.get(key).unwrap_or_default());
    let content = match entry.kind().escaped() {
        "message" => member("message"),
        // Version 4 has these as messages.
        "custom_message" => json::fingerprint(&context::messages_of(entry).concat()),
        // It also writes out a compaction's tail.
        "compaction" | "branch_summary" => json::combine(member("summary"), member("usage")),
        "leaf" => 0,
        "custom" if fields.is("customType", "leaf") => 0,
        _ => json::fingerprint(
            &fields.edited(&["id", "parentId", "targetId", "timestamp"].map(|key| (key, None))),
        ),
    };
    with_time(fields, content)
}

/// The fingerprint of a record, if it is a message that can open a conversation.
pub(crate) fn opening(record: &Object<String>) -> Option<Fingerprint> {
    let message = record.object("message").filter(|message| !message.is("role", "system"))?;
    Some(with_time(record, json::fingerprint(message.as_str())))
}

fn with_time(fields: &Object<String>, content: u64) -> Fingerprint {
    let time = fields.text("timestamp").as_ref().and_then(time::parse).unwrap_or_default();
    json::combine((time / 1000).cast_unsigned(), content)
}

/// A hash of an entry's id and time, if the id is hexadecimal, with too many different digits to come from a counter.
pub(crate) fn signature(entry: &Entry) -> Option<u64> {
    let digits = entry.id().escaped().chars().filter(|&character| character != '-');
    let different =
        digits.clone().try_fold(0_u16, |set, digit| Some(set | 1 << digit.to_digit(16)?))?.count_ones();
    (digits.count() >= 8 && different >= 4)
        .then(|| with_time(entry.fields(), json::fingerprint(&entry.id().to_json())))
}
