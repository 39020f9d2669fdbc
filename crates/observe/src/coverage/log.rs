//! The file to which a container's hooks append their records, one JSON object a line.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use forkspec_coverage::CAP_MIB;
use forkspec_model::coverage::{CoverageRecord, CoverageRecordKind};
pub use forkspec_model::shared::COVERAGE_LOG as LOG;
use rustix::fs::OFlags;

use super::root::Root;

/// With the repeats, which take time but no memory. A page of MediaWiki logs about half a MiB.
const MOST_WITH_REPEATS: u64 = 2 << 30;

/// The whole records from `offset` on, which it moves past them.
pub fn read(root: &Root, offset: &mut u64) -> Result<Vec<CoverageRecord>, String> {
    let mut file = root.open(LOG, OFlags::RDONLY).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let start = std::mem::replace(offset, size);
    let length = size.checked_sub(start).ok_or_else(|| format!("{LOG} was cut"))?;
    if length > MOST_WITH_REPEATS {
        return Err(format!(
            "its reports, with their repeats, are over {} GiB",
            MOST_WITH_REPEATS >> 30
        ));
    }
    file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
    let (records, whole) =
        parse(BufReader::with_capacity(1 << 16, file.take(length)), CAP_MIB << 20)?;
    *offset = start + whole;
    Ok(records)
}

/// Gives the records and their length. PHP tells of each file's lines anew in each request, so such
/// a record is kept once, with the hits of all its repeats.
fn parse(mut log: impl BufRead, mut room: u64) -> Result<(Vec<CoverageRecord>, u64), String> {
    let (mut records, mut length, mut line) = (Vec::<CoverageRecord>::new(), 0, Vec::new());
    let mut repeats = HashMap::<Vec<u8>, (usize, u64)>::new();
    let longest = room;
    loop {
        line.clear();
        let size =
            log.by_ref().take(longest + 1).read_until(b'\n', &mut line).map_err(unreadable)? as u64;
        if let Some((_, times)) = repeats.get_mut(&line) {
            *times += 1;
        } else {
            room = room.checked_sub(size).ok_or_else(over_the_cap)?;
            if !line.ends_with(b"\n") {
                break;
            }
            let record: CoverageRecord = serde_json::from_slice(&line)
                .map_err(|error| format!("{LOG} is damaged: {error}"))?;
            if record.kind == CoverageRecordKind::Lines && record.texts.is_empty() {
                repeats.insert(line.clone(), (records.len(), 1));
            }
            records.push(record);
        }
        length += size;
    }
    for (place, times) in repeats.into_values() {
        records[place].hits.iter_mut().for_each(|(_, hits)| *hits = hits.saturating_mul(times));
    }
    Ok((records, length))
}

fn unreadable(error: io::Error) -> String {
    format!("{LOG} can't be read: {error}")
}

pub fn over_the_cap() -> String {
    format!("its reports are over the cap of {CAP_MIB} MiB")
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUEST: &str = "{\"type\":\"request\",\"pid\":7}\n";

    fn lines(line: u32) -> String {
        format!("{{\"type\":\"lines\",\"file\":\"/a.php\",\"hits\":[[{line},2]]}}\n")
    }

    #[test]
    fn repeated_lines_add_up_and_take_no_room() {
        let whole = [REQUEST, &lines(1).repeat(99), REQUEST, &lines(2), &lines(1)].concat();
        let (records, length) = parse(format!("{whole}{{\"type\":").as_bytes(), 200).unwrap();
        let hits: Vec<_> = records.into_iter().map(|record| record.hits).collect();
        assert_eq!(hits, [vec![], vec![(1, 200)], vec![], vec![(2, 2)]]);
        assert_eq!(length, whole.len() as u64);
    }

    #[test]
    fn all_else_counts_against_the_cap() {
        for log in [(1..9).map(lines).collect(), REQUEST.repeat(9), "\0".repeat(201)] {
            assert_eq!(parse(log.as_bytes(), 200).err(), Some(over_the_cap()));
        }
    }
}
