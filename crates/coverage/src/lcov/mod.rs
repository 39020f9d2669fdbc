//! The lcov tracefile format.

mod read;
mod subtract;
mod write;

pub use read::{FileRecord, Function, read};
pub use subtract::subtract;
pub use write::write;
