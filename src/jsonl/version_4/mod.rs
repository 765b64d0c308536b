//! Reads format version 4, which pi-agent-core 0.84 to 0.99 wrote, as records of version 3.
//!
//! There a *lane* is a named branch with a leaf of its own, and the name, labels and (from 0.85 on) the settings
//! are no entries. Here they become entries, whose ids depend only on the file up to that point.

mod settings;
mod translator;
mod usage;

pub(super) use translator::{Translator, is_header, is_record};
