//! The file to which a container's hooks append their records, one JSON object a line.

use std::io::{Read, Seek, SeekFrom};

use forkspec_coverage::CAP_MIB;
use forkspec_model::coverage::CoverageRecord;
pub use forkspec_model::shared::COVERAGE_LOG as LOG;
use rustix::fs::OFlags;

use super::root::Root;

/// The whole records from `offset` on, which it moves past them.
pub fn read(root: &Root, offset: &mut u64) -> Result<Vec<CoverageRecord>, String> {
    let failed = |error| format!("{LOG} can't be read: {error}");
    let mut file = root.open(LOG, OFlags::RDONLY).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    let Some(length) = size.checked_sub(*offset).filter(|&length| length <= CAP_MIB << 20) else {
        let shrank = size < std::mem::replace(offset, size);
        return Err(if shrank { format!("{LOG} was cut") } else { over_the_cap() });
    };
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(*offset)).map_err(failed)?;
    file.take(length).read_to_end(&mut bytes).map_err(failed)?;
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    *offset += whole as u64;
    let records = serde_json::Deserializer::from_slice(&bytes[..whole]).into_iter();
    records.collect::<Result<_, _>>().map_err(|error| format!("{LOG} is damaged: {error}"))
}

pub fn over_the_cap() -> String {
    format!("its reports are over the cap of {CAP_MIB} MiB")
}
