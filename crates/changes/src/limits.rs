//! How much is read and shown. docs/changes.md states each of these.

use std::time::{Duration, Instant};

/// Of a larger table only a count and a checksum are compared.
pub const TABLE_ROWS: usize = 50_000;
/// Of a longer value the rest is compared by a digest.
pub const VALUE_BYTES: usize = 2_000;
pub const SHOWN_BINARY_BYTES: usize = 100;
/// In one table, for each kind of change.
pub const SHOWN_ROWS: usize = 20;
pub const SHOWN_ROWS_OF_DATABASE: usize = 1_000;

pub const REDIS_KEYS: usize = 50_000;
pub const KEY_MEMBERS: i64 = 50_000;
pub const STRING_BYTES: i64 = 16 << 20;
pub const SHOWN_KEYS: usize = 200;
pub const SHOWN_MEMBERS: usize = 20;

/// For each service.
pub const SHOWN_FILES: usize = 200;
pub const TEXT_BYTES: u64 = 256 << 10;
pub const SHOWN_LINES: usize = 20;
pub const LINE_CHARACTERS: usize = 500;

pub const OUT_OF_TIME: &str = "the time for comparing ran out";

/// An error once there is none.
pub fn time_left(deadline: Instant) -> Result<Duration, String> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.as_millis() > 0 { Ok(left) } else { Err(OUT_OF_TIME.into()) }
}
