//! These tests run as root, with the toolbox in `$FORKSPEC_HOME`, which they make if need be.

mod pins;
mod programs;
mod support;
