//! Everything that a user reads about a run: the terminal, JSON and JUnit.
//! All of it is made from [`RunEvent`](forkspec_model::run::RunEvent)s alone.

mod changes;
mod console;
mod diff;
mod failure;
mod json;
mod junit;
mod line;
mod list;
mod merge;
mod op;
mod problem;
mod provisional;
mod recorder;
mod rounds;
mod source;
mod stream;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod units;

pub use changes::print_changes;
pub use json::{list_json, write_json};
pub use junit::junit;
pub use list::print_list;
pub use merge::merge;
pub use problem::{print_failure, print_problem, render_problem};
pub use recorder::RecordBuilder;
pub use rounds::{print_round, print_watching};
pub use summary::print_total;
pub use terminal::{Showing, Terminal, print_record};
pub use tree::title;
