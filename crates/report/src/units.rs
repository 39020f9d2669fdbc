//! Times and counts in words.

pub fn duration(ms: u64) -> String {
    match ms {
        0..1_000 => format!("{ms} ms"),
        1_000..60_000 => format!("{}.{} s", ms / 1_000, ms % 1_000 / 100),
        _ => clock(ms),
    }
}

/// Whole seconds, for a time that is still ticking.
pub fn clock(ms: u64) -> String {
    match ms / 1_000 {
        seconds @ 0..60 => format!("{seconds} s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}

/// In its largest whole unit.
pub fn age(ms: u64) -> String {
    match (ms / 1_000) as usize {
        seconds @ 0..60 => count(seconds, "second"),
        seconds @ 60..3_600 => count(seconds / 60, "minute"),
        seconds => count(seconds / 3_600, "hour"),
    }
}

/// A time in ISO 8601 and UTC, to the second.
pub fn time(iso: &str) -> String {
    let seconds = iso.split(['.', 'Z']).next().unwrap_or_default();
    format!("{} UTC", seconds.replace('T', " "))
}

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
