//! These tests run as root, with the toolbox in `$FORKSPEC_HOME`, which they make if need be.

mod building;
mod built_in;
mod busy_registry;
mod fixture;
mod helpers;
mod layers;
mod packages;
mod patches;
mod registry;
mod sharing;
#[path = "../../../toolbox/tests/toolbox/support.rs"]
mod support;
