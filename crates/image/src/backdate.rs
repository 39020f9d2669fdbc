//! Makes Chromium take itself for an old build, so that it can reach a service named `app`.
//!
//! For ten weeks after it was built, Chromium sends `http://app:3000` to HTTPS, because its list of
//! HTTPS-only names has `app`, `dev`, `page` and other top-level domains. The headless shell has no
//! switch or policy against that, and a suite must not pass or fail by the age of a package.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use forkspec_model::{Context, Result};

/// Chromium counts microseconds since 1601.
const SECOND: i64 = 1_000_000;
const UNIX_EPOCH: i64 = 11_644_473_600 * SECOND;
const YEAR: i64 = 365 * 24 * 60 * 60 * SECOND;

/// Leaves a program as it is if its build time can't be found.
pub fn apply(program: &Path) -> Result<()> {
    let patch = || -> std::io::Result<()> {
        let file = fs::File::options().write(true).open(program)?;
        let packaged = UNIX_EPOCH + file.metadata()?.mtime() * SECOND;
        patches(&fs::read(program)?, packaged)
            .into_iter()
            .try_for_each(|(offset, time)| file.write_all_at(&time.to_le_bytes(), offset as u64))
    };
    patch().with_context(|| format!("can't change {}", program.display()))
}

/// Offsets, and what to write there. The compiler copies the build time, or its negative, into a
/// `movabs` wherever it is used. No other whole second of the past year is there three times.
fn patches(code: &[u8], packaged: i64) -> Vec<(usize, i64)> {
    let mut places = BTreeMap::<i64, Vec<(usize, i64)>>::new();
    let mut offset = 2;
    while offset + 8 <= code.len() {
        if code[offset - 2] & 0xfe == 0x48 && code[offset - 1] & 0xf8 == 0xb8 {
            let value = i64::from_le_bytes(std::array::from_fn(|index| code[offset + index]));
            let time = value.saturating_abs();
            if time % SECOND == 0 && (packaged - YEAR..=packaged).contains(&time) {
                places.entry(time).or_default().push((offset, value.signum() * (time - YEAR)));
            }
        }
        offset += 1;
    }
    places.into_values().rfind(|uses| uses.len() >= 3).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_build_time_is_moved() {
        let packaged = UNIX_EPOCH + 1_800_000_000 * SECOND;
        let (built, other) = (packaged - 9000 * SECOND, packaged - 50 * SECOND);
        let code = |parts: &[([u8; 2], i64)]| -> Vec<u8> {
            parts.iter().flat_map(|(op, value)| [&op[..], &value.to_le_bytes()].concat()).collect()
        };
        let parts = [
            ([0x48, 0xb8], built),
            ([0x48, 0xba], other),
            ([0x00, 0x00], built),
            ([0x49, 0xbf], -built),
            ([0x48, 0xb8], i64::MIN),
            ([0x48, 0xb9], built),
        ];
        let old = built - YEAR;
        assert_eq!(patches(&code(&parts), packaged), [(2, old), (32, -old), (52, old)]);
        assert_eq!(patches(&code(&parts[..5]), packaged), []);
    }
}
