//! The exit codes of every command but `adopt`, which has its own.

/// Nothing failed.
pub const OK: u8 = 0;
/// A test failed.
pub const TEST_FAILED: u8 = 1;
/// The run could not be made: usage, suite, build or boot.
pub const NOT_RUN: u8 = 2;
/// A signal stopped the run.
pub const INTERRUPTED: u8 = 130;

/// Whether the tests decided it, and not an error or a signal.
pub fn is_verdict(code: u8) -> bool {
    matches!(code, OK | TEST_FAILED)
}
