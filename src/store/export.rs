//! Writes a session out as JSONL.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::session::Session;
use super::store_handle::Store;
use super::{lookup, open};
use crate::base::{
    Error, ErrorKind, IfTaken, OnProgress, ProgressReporter, Result, Text, atomic_file, files,
};
use crate::jsonl::{cli_dialect, given_name};
use crate::model::{Dialect, Entry, ExportOptions, Exported};

impl Store {
    /// Streams a session into a file, which appears whole or not at all.
    pub fn export_jsonl(
        &self,
        id: &Text,
        file: impl AsRef<Path>,
        options: ExportOptions,
        on_progress: OnProgress,
    ) -> Result<Exported> {
        self.session(id)?.export(file.as_ref(), options, on_progress)
    }

    /// For an export that the caller has made. Returns the file's absolute path.
    pub(crate) fn write_export(file: &Path, text: &str, overwrite: bool) -> Result<String> {
        let (file, if_taken) = target(file, overwrite)?;
        atomic_file::write(&file, if_taken, |temporary| {
            fs::write(temporary, text).map_err(|error| Error::io("write", &file, &error))
        })?;
        Ok(file.to_string_lossy().into_owned())
    }
}

impl Session {
    pub(super) fn export(
        &self,
        file: &Path,
        options: ExportOptions,
        on_progress: OnProgress,
    ) -> Result<Exported> {
        self.require_ordinary(
            "A file would lack its tasks and documents: copy it to another store, or back the store up",
        )?;
        let (file, if_taken) = target(file, options.overwrite)?;
        let (record, state, updated_name) = self.read(|snapshot| {
            let (record, state) = (snapshot.record()?, snapshot.state().clone());
            let name = record.given_name.clone().filter(|_| record.name(&state) != state.name);
            Ok((record, state, name))
        })?;
        let failed = |error| Error::io("write", &file, &error);
        let mut reporter = ProgressReporter::new(state.count.into(), on_progress);
        atomic_file::write(&file, if_taken, |temporary| {
            let mut output = BufWriter::with_capacity(1 << 20, File::create(temporary).map_err(failed)?);
            let mut write = |line: &str| writeln!(output, "{line}").map_err(failed);
            write(record.header.fields.as_str())?;
            let mut final_leaf = None;
            self.for_each_page(0..state.count, None, |mut page| {
                for entry in &page {
                    match options.dialect {
                        Dialect::Harness => write(entry.as_json())?,
                        Dialect::Cli => {
                            lines_for_command(self, entry)?.iter().try_for_each(|line| write(line))?;
                        }
                    }
                }
                reporter.advance(page.len() as u64)?;
                final_leaf = page.pop().filter(|last| last.is("leaf") && options.dialect == Dialect::Cli);
                Ok(())
            })?;
            final_leaf.map_or(Ok(()), |leaf| write(&cli_dialect::leaf_marker(&leaf)))?;
            if let Some(name) = updated_name {
                given_name::lines(&name, &state, options.dialect).iter().try_for_each(|line| write(line))?;
            }
            output.flush().map_err(failed)
        })?;
        Ok(Exported { id: record.header.id, file: file.to_string_lossy().into_owned(), entries: state.count })
    }

    /// What an export for the `pi` command has in place of an entry.
    pub(crate) fn written_out(&self, id: &Text) -> Result<Vec<Entry>> {
        let (_, entry) =
            self.read(|snapshot| snapshot.find(id))?.ok_or_else(|| ErrorKind::NotFound.missing_entry(id))?;
        lines_for_command(self, &entry)?.into_iter().map(Entry::of_valid).collect()
    }
}

fn target(file: &Path, overwrite: bool) -> Result<(PathBuf, IfTaken)> {
    let file = files::absolute(file)?;
    if open::is_database_file(&file) {
        return Err(ErrorKind::AlreadyExists
            .because(format!("{} belongs to a database. Choose another file", file.display())));
    }
    Ok((file, if overwrite { IfTaken::Replace } else { IfTaken::Refuse("ask to `overwrite` it") }))
}

fn lines_for_command(session: &Session, entry: &Entry) -> Result<Vec<String>> {
    match entry.retained_tail() {
        Some(tail) => session.read(|snapshot| {
            let model = lookup::settings(snapshot, entry.id())?.model;
            cli_dialect::compaction(snapshot, entry, tail, model.as_ref())
        }),
        None if entry.is("context_edit") => {
            session.read(|snapshot| Ok(vec![cli_dialect::edit(snapshot, entry)?]))
        }
        None if entry.is("leaf") => Ok(vec![cli_dialect::inert_leaf(entry)]),
        None => Ok(vec![entry.as_json().to_owned()]),
    }
}
