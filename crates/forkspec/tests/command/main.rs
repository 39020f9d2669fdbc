//! The real command, run as a user runs it.

mod archives;
mod background;
mod bad_boots;
mod bad_suites;
mod booting;
mod build_secrets;
mod cache;
mod discovery;
mod engines;
mod failures;
mod flags;
mod images;
mod interrupts;
mod late_crashes;
mod old_record;
mod options;
#[path = "../project/mod.rs"]
mod project;
mod project_copy;
mod repeats;
mod screen;
#[allow(dead_code)]
#[path = "../fakes/search.rs"]
mod search;
mod secrets;
mod services;
mod stack;
mod sudo;
mod verbose;
mod volumes;
