//! Writes a session out as JSONL.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::handle::Store;
use super::session::Session;
use super::{lookup, open};
use crate::base::{
    Error, ErrorKind, IfTaken, OnProgress, ProgressReporter, Result, Text, atomic_file, files, time,
};
use crate::jsonl::cli_dialect;
use crate::model::{Dialect, Entry, ExportOptions, Exported, State, entry, extend_digest, id_or_null};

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
        if open::is_database_file(&file) {
            return Err(ErrorKind::AlreadyExists
                .because(format!("{} belongs to a database. Choose another file", file.display())));
        }
        let (record, state, updated_name) = session.read(|snapshot| {
            let (record, state) = (snapshot.record()?, snapshot.state().clone());
            let name = record.given_name.clone().filter(|_| record.name(&state) != state.name);
            Ok((record, state, name))
        })?;
        let if_taken =
            if options.overwrite { IfTaken::Replace } else { IfTaken::Refuse("ask to `overwrite` it") };
        let failed = |error| Error::io("write", &file, &error);
        let mut reporter = ProgressReporter::new(state.count.into(), on_progress);
        atomic_file::write(&file, if_taken, |temporary| {
            let mut output = BufWriter::with_capacity(1 << 20, File::create(temporary).map_err(failed)?);
            let mut write = |line: &str| writeln!(output, "{line}").map_err(failed);
            write(record.header.fields.as_str())?;
            let mut final_leaf = None;
            session.for_each_page(0..state.count, None, |mut page| {
                for entry in &page {
                    match options.dialect {
                        Dialect::Harness => write(entry.as_json())?,
                        Dialect::Cli => {
                            lines_for_command(&session, entry)?.iter().try_for_each(|line| write(line))?;
                        }
                    }
                }
                reporter.advance(page.len() as u64)?;
                final_leaf = page.pop().filter(|last| last.is("leaf") && options.dialect == Dialect::Cli);
                Ok(())
            })?;
            match updated_name {
                Some(name) => {
                    lines_for_name(&name, &state, options.dialect).iter().try_for_each(|line| write(line))?;
                }
                None => final_leaf.map_or(Ok(()), |leaf| write(&cli_dialect::leaf_marker(&leaf)))?,
            }
            output.flush().map_err(failed)
        })?;
        Ok(Exported { id: id.clone(), file: file.to_string_lossy().into_owned(), entries: state.count })
    }
}

/// A file has a name only as an entry. The command takes that for its leaf, and the harness is led back from it.
fn lines_for_name(name: &Text, state: &State, dialect: Dialect) -> Vec<String> {
    let id_for = |kind: &str| {
        Text::from(format!("{:016x}", extend_digest(state.digest, &[kind, name.escaped()].concat())))
    };
    let (id, leaf, now) = (id_for("session_info"), state.leaf.as_ref(), time::iso(time::now()));
    let mut lines =
        vec![entry::compose_json("session_info", &id, leaf, &now, &[("name", Some(name.to_json()))])];
    if dialect == Dialect::Harness {
        let target = [("targetId", Some(id_or_null(leaf)))];
        lines.push(entry::compose_json("leaf", &id_for("leaf"), Some(&id), &now, &target));
    }
    lines
}

fn lines_for_command(session: &Session, entry: &Entry) -> Result<Vec<String>> {
    match entry.retained_tail() {
        Some(tail) => session.read(|snapshot| {
            let model = lookup::settings(snapshot, entry.id())?.model;
            cli_dialect::compaction(snapshot, entry, tail, model.as_ref())
        }),
        None if entry.is("leaf") => Ok(vec![cli_dialect::inert_leaf(entry)]),
        None => Ok(vec![entry.as_json().to_owned()]),
    }
}
