//! What ranking knows of an entry without reading it. It is in the index, and so is part of the file format.

use std::sync::LazyLock;

use super::document::Document;
use crate::base::json::number::float;

/// Each step of size is this many times the last.
const STEP: f64 = 1.15;

/// One byte: the highest bit is set for the output of a tool, and the others give the size. The two
/// highest values mark the entries that a search leaves out unless it is asked for them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Profile(pub u8);

impl Profile {
    /// For an entry whose profile is lost: a paragraph.
    pub const TYPICAL: Self = Self(28);

    pub const EXCLUDED: Self = Self(0xFE);
    pub const SYSTEM: Self = Self(0xFF);

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it lies between 0 and 125")]
    pub fn new(document: &Document, words: usize) -> Self {
        let size = float(words + 1).log(STEP).round().min(125.0) as u8;
        match document.role.escaped() {
            _ if document.is_excluded => Self::EXCLUDED,
            "system" => Self::SYSTEM,
            "toolResult" | "bashExecution" => Self(0x80 | size),
            _ => Self(size),
        }
    }

    /// About how many the entry has. Those of a marked one do not count.
    pub fn words(self) -> f64 {
        static WORDS: LazyLock<Vec<f64>> =
            LazyLock::new(|| (0..126).map(|size| STEP.powi(size) - 1.0).chain([0.0; 2]).collect());
        WORDS[usize::from(self.0 & 0x7F)]
    }

    /// Whether it is what a program printed, rather than what somebody said.
    pub fn is_output(self) -> bool {
        self.0 >> 7 == 1
    }
}
