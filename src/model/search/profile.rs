//! What ranking knows of an entry without reading it. It is in the index, and so is part of the file format.

use std::sync::LazyLock;

use crate::base::Text;
use crate::base::json::number::float;

/// Each step of size is this many times the last.
const STEP: f64 = 1.15;

/// One byte: the highest bit is set for the output of a tool, and the others give the size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Profile(pub u8);

impl Profile {
    /// For an entry whose profile is lost: a paragraph.
    pub const TYPICAL: Self = Self(28);

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it lies between 0 and 127")]
    pub fn new(role: &Text, words: usize) -> Self {
        let is_output = matches!(role.escaped(), "toolResult" | "bashExecution" | "system");
        Self(u8::from(is_output) << 7 | float(words + 1).log(STEP).round().min(127.0) as u8)
    }

    /// About how many the entry has.
    pub fn words(self) -> f64 {
        static WORDS: LazyLock<Vec<f64>> =
            LazyLock::new(|| (0..128).map(|size| STEP.powi(size) - 1.0).collect());
        WORDS[usize::from(self.0 & 0x7F)]
    }

    /// Whether it is what a program printed, rather than what somebody said.
    pub fn is_output(self) -> bool {
        self.0 >> 7 == 1
    }
}
