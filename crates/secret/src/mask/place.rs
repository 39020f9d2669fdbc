//! What sort of text is masked.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Text,
    /// What a test sends or types. There, even a plain word under `password` is one.
    Request,
    /// A line of code, where `token: name` only refers to a credential.
    Source,
    /// A test's name, or another text that a report can't do without. Words stay there.
    Name,
}
