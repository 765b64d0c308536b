//! The files that tool calls have read or changed.

use crate::base::{Object, json};

/// The arguments in which pi's tools, and those of its derivatives, name a file.
const PATH_KEYS: [&str; 3] = ["path", "file_path", "filePath"];
/// For these a path only says where to look.
const SEARCHING_TOOLS: [&str; 4] = ["ls", "find", "grep", "glob"];

/// A call on a file.
pub(crate) struct Touch {
    tool: String,
    /// As the call has it.
    pub(super) path: String,
}

impl Touch {
    pub(super) fn of(block: &Object<&str>) -> Option<Self> {
        let tool = json::string(block.borrow("name").filter(|_| block.is("type", "toolCall"))?)?;
        let arguments = block.object("arguments").filter(|_| !SEARCHING_TOOLS.contains(&&*tool))?;
        let path = PATH_KEYS.iter().find_map(|key| json::string(arguments.borrow(key)?))?;
        Some(Self { tool: tool.into_owned(), path: path.into_owned() })
    }

    /// On one line.
    pub fn summary(&self) -> String {
        [&self.tool, &self.path]
            .into_iter()
            .flat_map(|text| text.split_whitespace())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(super) fn file_name(&self) -> &str {
        file_name(&self.path)
    }
}

/// pi's tools take a path with an `@` before it, as users type it.
pub(super) fn without_at(path: &str) -> &str {
    path.strip_prefix('@').unwrap_or(path)
}

pub(super) fn file_name(path: &str) -> &str {
    steps(without_at(path)).last().copied().unwrap_or_default()
}

/// The names in a path of any system, with `.` and `..` worked out as far as it goes.
pub(super) fn steps(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    names
}
