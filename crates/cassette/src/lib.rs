//! Records cassettes. This runs on the host and is the only code that holds a fake's secrets: it puts
//! them into calls on their way out, and takes them out of all that comes back.

mod cassette;
mod fields;
mod file;
mod flags;
mod headers;
mod insert;
mod json;
mod limits;
mod mark;
mod matching;
mod message;
mod names;
mod private_key;
mod recorder;
mod recording;
mod scrub;
mod secrets;
mod sent;
mod summary;
mod target;
mod tokens;
mod upstream;

pub use flags::Flags;
pub use recorder::CassetteRecorder;
