//! Sizes in bytes: what files take, and what a setting allows.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use forkspec_host::settings::Setting;
use forkspec_model::{Result, problem};

pub fn taken_by(path: &Path) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    if !meta.is_dir() {
        return meta.blocks() * 512;
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.map(|entry| taken_by(&entry.path())).sum()
}

/// The size that a variable gives, if it is set.
pub fn from_setting(variable: Setting) -> Result<Option<u64>> {
    let Some(text) = variable.get() else { return Ok(None) };
    text.to_str().and_then(parse_size).map(Some).ok_or_else(|| {
        problem!("{variable} is {text:?}, which is not a size")
            .help("give a number with a unit, such as 500M or 20G")
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    let unit = unit.strip_suffix('B').unwrap_or(unit);
    let (unit, base) = unit.strip_suffix('I').map_or((unit, 1000f64), |unit| (unit, 1024.0));
    // A bare 20 is far more likely a forgotten unit than twenty bytes.
    let power = ["K", "M", "G", "T"].iter().position(|known| *known == unit);
    let power = power.or((number == 0.0 && unit.is_empty()).then_some(0))?;
    Some((number * base.powi(power as i32 + 1)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_unit() {
        let sizes = [("20G", 20e9), ("1.5 gb", 1.5e9), ("2MiB", 2097152.0), ("0", 0.0)];
        for (text, bytes) in sizes {
            assert_eq!(parse_size(text), Some(bytes as u64), "{text}");
        }
        for text in ["20", "G", "-1G", "1X", "1e3", "NaN", "1é", "1GG", " "] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
