//! Failures that a command goes on after. `--verbose` shows them.

use std::fmt::Display;

pub trait Logged<T> {
    /// Like `ok`, but a failure is logged as `consequence: cause`.
    fn or_log(self, consequence: impl Display) -> Option<T>;
}

impl<T, E: Display> Logged<T> for Result<T, E> {
    fn or_log(self, consequence: impl Display) -> Option<T> {
        self.inspect_err(|cause| tracing::warn!("{consequence}: {cause}")).ok()
    }
}
