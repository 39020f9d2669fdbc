//! The viewer, as `build.rs` bundled it.

macro_rules! bundled {
    ($file:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/viewer/", $file))
    };
}

pub const SCRIPT: &str = bundled!("main.js");
pub const STYLE: &str = bundled!("main.css");
pub const LICENCES: &str = bundled!("licences.txt");
/// The kinds of attachment that need a script of their own, each with that script.
pub const PLAYERS: [(&str, &str); 2] =
    [("replay", bundled!("replay.js")), ("cast", bundled!("cast.js"))];
