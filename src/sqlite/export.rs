//! Writes a session out as JSONL.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::catalog::{self, Listing};
use super::{Session, Store, link};
use crate::files::{self, IfTaken};
use crate::jsonl::cli;
use crate::progress::Meter;
use crate::{Entry, Error, ErrorKind, OnProgress, Result, Text};

/// Which program is to read an export.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Dialect {
    /// pi-agent-core's JSONL store. Entries come out byte for byte.
    #[default]
    Harness,
    /// The `pi` command.
    Cli,
}

/// How to export.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct ExportOptions {
    /// Which program is to read the file.
    pub dialect: Dialect,
    /// Replace an existing file, unless it is a database.
    pub overwrite: bool,
}

/// A finished export.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The session.
    pub id: Text,
    /// The file's absolute path.
    pub file: String,
    /// How many entries the session had.
    pub entries: u32,
}

impl Store {
    /// Streams a session into a file, which appears whole or not at all.
    pub fn export_jsonl(
        &self,
        id: &Text,
        file: impl AsRef<Path>,
        options: ExportOptions,
        on_progress: OnProgress,
    ) -> Result<Exported> {
        let (session, file) = (self.session(id)?, files::absolute(file.as_ref())?);
        let header = self
            .read(|tx| Listing::by_key(tx, session.identity.key))?
            .ok_or_else(|| catalog::not_found(id))?
            .header;
        if link::is_database(&file) {
            return Err(ErrorKind::AlreadyExists
                .because(format!("{} belongs to a database. Choose another file", file.display())));
        }
        let if_taken =
            if options.overwrite { IfTaken::Replace } else { IfTaken::Refuse("ask to `overwrite` it") };
        let failed = |error| Error::io("write", &file, &error);
        let mut meter = Meter::new(session.seen.into(), on_progress);
        files::write_atomically(&file, if_taken, |temporary| {
            let mut output = BufWriter::with_capacity(1 << 20, File::create(temporary).map_err(failed)?);
            let mut write = |line: &str| writeln!(output, "{line}").map_err(failed);
            write(header.fields.as_str())?;
            let mut final_leaf = None;
            session.for_each_page(0..session.seen, None, |mut page| {
                for entry in &page {
                    match options.dialect {
                        Dialect::Harness => write(entry.as_json())?,
                        Dialect::Cli => {
                            lines_for_command(&session, entry)?.iter().try_for_each(|line| write(line))?;
                        }
                    }
                }
                meter.advance(page.len() as u64)?;
                final_leaf = page.pop().filter(|last| last.is("leaf") && options.dialect == Dialect::Cli);
                Ok(())
            })?;
            final_leaf.map_or(Ok(()), |leaf| write(&cli::leaf_marker(&leaf)))?;
            output.flush().map_err(failed)
        })?;
        Ok(Exported { id: id.clone(), file: file.to_string_lossy().into_owned(), entries: session.seen })
    }
}

fn lines_for_command(session: &Session, entry: &Entry) -> Result<Vec<String>> {
    match entry.retained_tail() {
        Some(tail) => session.view(|view| {
            let model = view.settings(entry.id())?.model;
            cli::compaction(view, entry, tail, model.as_ref())
        }),
        None if entry.is("leaf") => Ok(vec![cli::inert_leaf(entry)]),
        None => Ok(vec![entry.as_json().to_owned()]),
    }
}
