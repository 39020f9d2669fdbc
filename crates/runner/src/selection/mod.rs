//! Leaves out the tests that no change can affect.

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub affected: bool,
    pub changed_only: bool,
}
