//! The two passes over a file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::headers::MAX_PREAMBLE;
use super::outline::{Outline, rewritten};
use super::records::{Content, Item, Items};
use super::sorter::{Sorter, Step};
use super::{archive, headers, links};
use crate::base::{Object, Result, abort};
use crate::model::Contents;

/// Progress is reported after about this many bytes.
const REPORT_EVERY: u64 = 2 << 20;

/// The first pass's findings, apart from the outlines.
pub(crate) struct Plan {
    file: PathBuf,
    size: u64,
    steps: Vec<Step>,
    irregular_lines: HashSet<u32>,
    /// For each session, how many steps there are up to its last.
    ends: Vec<usize>,
    pub last_line: u32,
}

/// What the second pass hands out.
pub(crate) enum Mended {
    /// To be given to [`Outline::entry`].
    Record {
        at: usize,
        record: Object<String>,
    },
    Unreadable {
        line: u32,
        bytes: Vec<u8>,
    },
}

impl Plan {
    /// Outlines every session in the first `size` bytes of `file`. `report` hears the bytes read.
    pub fn make(
        file: &Path,
        size: u64,
        report: impl FnMut(u64) -> Result<()>,
    ) -> Result<(Self, Vec<Outline>)> {
        archive::verify(file, size)?;
        let mut plan = Self {
            file: file.to_owned(),
            size,
            steps: Vec::new(),
            irregular_lines: HashSet::new(),
            ends: Vec::new(),
            last_line: 0,
        };
        let mut sorter = Sorter::default();
        let mut items = Items::open(file, size)?;
        for_each_item(&mut items, report, |item| {
            plan.last_line = item.line;
            plan.steps.push(sorter.sort(item, file)?);
            plan.ends.resize(sorter.outlines.len(), 0);
            if let Some(end) = plan.ends.get_mut(sorter.current) {
                *end = plan.steps.len();
            }
            let is_hopeless = sorter.outlines.is_empty() && plan.steps.len() >= MAX_PREAMBLE;
            if is_hopeless { Err(headers::not_a_session(file)) } else { Ok(()) }
        })?;
        plan.irregular_lines = items.irregular;
        sorter.finish(file)?;
        let Sorter { mut outlines, preamble, .. } = sorter;
        outlines.first_mut().ok_or_else(|| headers::not_a_session(file))?.warnings.extend(preamble);
        for (session, outline) in outlines.iter_mut().enumerate() {
            let steps = plan.steps[..plan.ends[session]].iter_mut().rev();
            let entries = steps.filter(|step| matches!(step, Step::Entry(owner) if *owner == session));
            entries.take(outline.take_given_name()).for_each(|step| *step = Step::Skip);
            links::mend(outline);
        }
        Ok((plan, outlines))
    }

    /// How many sessions the file has.
    pub fn sessions(&self) -> usize {
        self.ends.len()
    }

    /// Reads the file again for what each of its sessions contains.
    pub fn contents(&self, outlines: &[Outline]) -> Result<Vec<Contents>> {
        let mut contents: Vec<Contents> = outlines.iter().map(|_| Contents::default()).collect();
        self.follow(
            |_| Ok(()),
            |session, piece| {
                if let Some(Mended::Record { at, record }) = piece {
                    contents[session].push(&outlines[session].entry(at, record)?);
                }
                Ok(())
            },
        )?;
        Ok(contents)
    }

    /// Reads the file again and gives `take` each piece with the index of its session, and after a
    /// session's last piece none.
    pub fn follow(
        &self,
        report: impl FnMut(u64) -> Result<()>,
        mut take: impl FnMut(usize, Option<Mended>) -> Result<()>,
    ) -> Result<()> {
        let ending: HashMap<usize, usize> = self.ends.iter().copied().zip(0..).collect();
        let (mut done, mut counts) = (0, vec![0; self.ends.len()]);
        let mut items = Items::reopen(&self.file, self.size, self.irregular_lines.clone())?;
        for_each_item(&mut items, report, |Item { line, content }| {
            match (self.steps.get(done), content) {
                (Some(Step::Skip), _) => {}
                (Some(&Step::Entry(session)), Content::Record(record)) => {
                    take(session, Some(Mended::Record { at: counts[session], record }))?;
                    counts[session] += 1;
                }
                (Some(&Step::KeepBytes(session)), Content::Record(record)) => {
                    take(
                        session,
                        Some(Mended::Unreadable { line, bytes: record.into_source().into_bytes() }),
                    )?;
                }
                (Some(&Step::KeepBytes(session)), Content::Unreadable { bytes, .. }) => {
                    take(session, Some(Mended::Unreadable { line, bytes }))?;
                }
                _ => return Err(rewritten()),
            }
            done += 1;
            ending.get(&done).map_or(Ok(()), |&session| take(session, None))
        })?;
        if done == self.steps.len() { Ok(()) } else { Err(rewritten()) }
    }
}

fn for_each_item(
    items: &mut Items,
    mut report: impl FnMut(u64) -> Result<()>,
    mut take: impl FnMut(Item) -> Result<()>,
) -> Result<()> {
    let mut reported = 0;
    while let Some(item) = items.next()? {
        abort::check()?;
        take(item)?;
        if items.bytes_read() >= reported + REPORT_EVERY {
            reported = items.bytes_read();
            report(reported)?;
        }
    }
    Ok(())
}
