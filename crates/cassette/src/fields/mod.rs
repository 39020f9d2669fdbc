//! Finds where a text may hold a credential: under a name in any usual syntax, or by its shape. A body
//! is not parsed as its type says, since one syntax is often inside another.

mod field;
mod headers;
mod search;
mod syntax;
mod url;

pub use field::{ClaimedRanges, Field, Form, Ranking};
pub use headers::{decode_basic, in_header};
pub use search::{PRIVATE_KEY, base64_runs, find};
pub use syntax::in_form;
pub use url::in_url;
