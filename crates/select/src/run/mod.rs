//! Selection in a run: it asks the index about a loaded suite, and gives it each result.

mod affected;
mod changed;
mod covered;
mod hashed;
mod index_file;
mod libraries;
mod on_host;
mod selection;
mod suite;
mod survey;

pub use changed::changed_modules;
pub use covered::write_coverage;
pub use index_file::{OWN_INDEX, merge_indexes};
pub use on_host::{HOST_INDEX, HostSelection, HostUse};
pub use selection::Selection;
pub use suite::SuiteView;
pub use survey::system_packages;
