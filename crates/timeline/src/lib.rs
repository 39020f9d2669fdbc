//! The timeline: a run's record as one HTML file that needs no server and no network.
//!
//! The viewer's source is in `ui/`. It is bundled when this crate is built, and embedded.

mod attachment;
mod blocks;
mod page;
mod record;
mod viewer;

pub use page::html;
pub use record::parse;
