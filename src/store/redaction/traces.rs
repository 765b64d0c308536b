//! Where else text lies, for those who look for what to redact.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::base::{Json, Result, Text, abort, files, json};
use crate::engine::SourceQuery;
use crate::jsonl;
use crate::model::redaction::{Needle, spellings};
use crate::model::{CompressedUnreadable, EventFilter};
use crate::store::open;
use crate::store::session::Session;
use crate::store::store_handle::Store;

/// Something that a session has besides its entries.
#[derive(Serialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Aside {
    /// What people would call it.
    place: String,
    value: Json,
}

impl Session {
    pub(crate) fn asides(&self) -> Result<Vec<Aside>> {
        fn aside(place: &str, value: &impl Serialize) -> Result<Aside> {
            Ok(Aside { place: place.to_owned(), value: Json::parse(json::encode(value)?)? })
        }
        let mut all = self.read(|snapshot| {
            let (record, journal) = (snapshot.record()?, snapshot.journal());
            let mut all = vec![
                aside("header", &Json::parse(record.header.fields.as_str())?),
                aside("name", &record.given_name),
                aside("journal", &journal.host_state()?),
            ];
            all.extend(
                journal.events(&EventFilter::default())?.iter().map(|event| aside("journal", &event.event)),
            );
            all.extend(
                journal.all_transitions(0..i64::MAX)?.iter().map(|(_, stored)| aside("journal", stored)),
            );
            if record.header.is_durable() {
                snapshot.each_item(&mut |item| all.push(aside("task or document", &item.value)))?;
            }
            all.into_iter().collect::<Result<Vec<_>>>()
        })?;
        for piece in self
            .engine
            .unreadable(&self.record.reference())?
            .iter()
            .filter_map(CompressedUnreadable::decompress)
        {
            all.push(aside(
                &format!("unreadable line {}", piece.line),
                &String::from_utf8_lossy(&piece.bytes),
            )?);
        }
        Ok(all)
    }
}

impl Store {
    /// The session files that hold a text, among those below `folders` and those that the sessions were imported from, by default all.
    pub(crate) fn files_holding(
        &self,
        text: &Text,
        folders: &[PathBuf],
        ids: Option<&[Text]>,
    ) -> Result<Vec<String>> {
        let mut paths: Vec<PathBuf> = match ids {
            Some(ids) => ids
                .iter()
                .map(|id| self.source_files(id))
                .collect::<Result<Vec<_>>>()?
                .concat()
                .into_iter()
                .map(PathBuf::from)
                .collect(),
            None => self
                .sources(SourceQuery::Below(""))?
                .iter()
                .map(|source| self.path_of(&source.record))
                .collect(),
        };
        for folder in folders.iter().filter(|folder| folder.exists()) {
            paths.extend(jsonl::files_under(folder)?.0.into_iter().map(|found| found.path));
        }
        let (needles, mut holding): (Vec<Needle>, _) =
            (spellings(text).iter().map(Needle::of).collect(), Vec::new());
        for path in paths.iter().filter_map(|path| files::canonical(path).ok()).collect::<BTreeSet<_>>() {
            abort::check()?;
            // One that cannot be read may hold it.
            if !open::is_database_file(&path)
                && needles.iter().any(|needle| jsonl::holds(&path, needle).unwrap_or_else(|_| path.exists()))
            {
                holding.push(path.to_string_lossy().into_owned());
            }
        }
        Ok(holding)
    }
}
