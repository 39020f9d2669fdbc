//! The timeline: a run's record as one HTML file that needs no server and no network.
//!
//! The viewer's source is in `ui/`. It is bundled when this crate is built, and embedded. So is
//! the page of `forkspec debug`.

mod attachment;
mod blocks;
mod debug_page;
mod page;
mod record;
mod viewer;

pub use debug_page::DEBUG_PAGE;
pub use page::html;
pub use record::parse;
