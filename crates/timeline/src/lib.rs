//! The timeline: a run's record as one HTML file that needs no server and no network.
//!
//! The viewer's source is in `ui/`. It is embedded here and bundled on first use, so that building
//! forkspec needs no npm.

mod attachment;
mod blocks;
mod bundle;
mod licences;
mod page;
mod record;

pub use bundle::{bundle, bundled};
pub use page::html;
pub use record::parse;
