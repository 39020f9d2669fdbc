//! Which tests a run makes, in which order, and from which states. Nothing here does I/O.

mod changes;
mod choice;
mod filter;
mod last_failed;
mod named;
pub mod node;
mod plan;
pub mod reuse;
mod schedule;
mod shards;

pub use changes::Changes;
pub use choice::Skip;
pub use filter::{Filter, Filtered, refuse_only};
pub use last_failed::LastFailed;
pub use named::find_test;
pub use plan::{Criteria, Plan};
pub use schedule::{Branch, Schedule};
pub use shards::{ShardNumber, Sharding, Times};
