//! What an entry says was spent, and on which models. Every field that can be read counts, whatever the others are.

use super::entry::Entry;
use super::stats::{KINDS_OF_TOKEN, Spend, Stats};
use crate::base::{Object, Text, json};

/// No count or price is higher. JavaScript's whole numbers end here.
const MAX_AMOUNT: f64 = 9e15;
/// So many levels of subagents are told apart. A deeper one counts as far as the one above reports it.
const MAX_DEPTH: usize = 8;
/// Sums that differ by no more are the same, added up in another order.
const ROUNDING: f64 = 1e-9;

/// By `provider/model`, or none for what names no model.
pub(super) type Charges = Vec<(Option<Text>, Spend)>;

/// `message` is the entry's own, already parsed.
pub(super) fn of_entry(entry: &Entry, message: Option<&Object<&str>>) -> Charges {
    let (mut charges, fields) = (Charges::new(), entry.fields());
    let stats = Stats { message_count: entry.is("message").into(), ..Stats::default() };
    add(&mut charges, message.and_then(model_of), Spend { stats, ..Spend::default() });
    let paid = match (entry.kind().escaped(), message) {
        (_, Some(response)) if response.is("role", "assistant") && response.object("usage").is_none() => {
            vec![(model_of(response), Spend { unpriced: 1, ..Spend::default() })]
        }
        (_, Some(message)) => of_message(message, 0),
        ("usage" | "model_usage" | "compaction" | "branch_summary", _) => reconciled(fields, Charges::new()),
        _ => Charges::new(),
    };
    for (model, spend) in paid {
        add(&mut charges, model, spend);
    }
    charges
}

/// Whether an item of a tool's `details.results` tells what a subagent has spent, as in pi's example extension.
pub(super) fn is_report(result: &Object<&str>) -> bool {
    result.object("usage").is_some_and(|usage| {
        KINDS_OF_TOKEN[..2].iter().any(|kind| usage.get(kind).and_then(amount).is_some())
            && (usage.get("cost").is_some() || result.get("model").is_some())
    })
}

fn of_message(message: &Object<&str>, depth: usize) -> Charges {
    if message.is("role", "assistant") {
        return reconciled(message, Charges::new());
    } else if !message.is("role", "toolResult") {
        return Charges::new();
    }
    let details = message.object("details").filter(|_| depth < MAX_DEPTH);
    let of_report = |report: Object<&str>| {
        let messages = objects(report.get("messages"));
        reconciled(&report, messages.flat_map(|message| of_message(&message, depth + 1)).collect())
    };
    let results = objects(details.as_ref().and_then(|details| details.get("results")));
    reconciled(message, results.filter(is_report).flat_map(of_report).collect())
}

/// A reporter's `usage` includes its parts, so only the rest of it is added to them.
fn reconciled(reporter: &Object<impl AsRef<str>>, mut parts: Charges) -> Charges {
    let Some(mut rest) = reporter.object("usage").map(|usage| read(&usage)) else { return parts };
    if !parts.is_empty() {
        let mut known = Spend::default();
        for (_, part) in &parts {
            known += *part;
        }
        let beyond = |all: f64, known: f64| if all - known > ROUNDING { all - known } else { 0.0 };
        let tokens = std::array::from_fn(|kind| beyond(rest.tokens()[kind], known.tokens()[kind]));
        rest = Spend::new(tokens, Some(beyond(rest.stats.cost_total, known.stats.cost_total)));
    }
    add(&mut parts, model_of(reporter), rest);
    parts
}

fn add(charges: &mut Charges, model: Option<Text>, spend: Spend) {
    match charges.last_mut() {
        _ if spend == Spend::default() => {}
        Some((last, sum)) if *last == model => *sum += spend,
        _ => charges.push((model, spend)),
    }
}

fn read(usage: &Object<&str>) -> Spend {
    let tokens = KINDS_OF_TOKEN.map(|kind| usage.get(kind).and_then(amount));
    let mut spend = Spend::new(tokens.map(Option::unwrap_or_default), usage.get("cost").and_then(price));
    if tokens.contains(&None) {
        let total = usage.get("totalTokens").and_then(amount).unwrap_or_default();
        spend.stats.total_tokens = spend.stats.total_tokens.max(total);
    }
    spend
}

/// None if it is unknown, which a router says with a negative one.
fn price(cost: &str) -> Option<f64> {
    let Some(cost) = Object::of_valid(cost) else { return amount(cost) };
    match cost.get("total") {
        Some(total) if number(total).is_some() => amount(total),
        _ => {
            let parts = KINDS_OF_TOKEN.iter().filter_map(|kind| cost.get(kind));
            parts.map(amount).sum::<Option<f64>>().filter(|sum| *sum > 0.0)
        }
    }
}

fn amount(json: &str) -> Option<f64> {
    number(json).filter(|number| (0.0..=MAX_AMOUNT).contains(number)).map(f64::abs)
}

/// Also one that is written as a string.
fn number(json: &str) -> Option<f64> {
    json::number::parse(json).or_else(|| json::string(json)?.trim().parse().ok())
}

fn objects(array: Option<&str>) -> impl Iterator<Item = Object<&str>> {
    json::each_item(array.unwrap_or_default()).filter_map(Object::of_valid)
}

/// The model that answered, which a router may have chosen in place of the one that was asked.
fn model_of(fields: &Object<impl AsRef<str>>) -> Option<Text> {
    let model = fields.nonempty_text("responseModel").or_else(|| fields.text("model"))?;
    Some(
        fields
            .text("provider")
            .map_or_else(|| model.clone(), |provider| model.between(&format!("{provider}/"), "")),
    )
}
