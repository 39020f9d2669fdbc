//! Constants that both Rust and TypeScript use.

/// In the harness's container: the environment as discovery found it.
pub const ENVIRONMENT_FILE: &str = "/.forkspec/environment.json";
/// In each container that reports coverage.
pub const COVERAGE_LOG: &str = "/.forkspec/coverage/log";
/// The harness makes this when it opens a page that it doesn't watch.
pub const COVERAGE_UNWATCHED: &str = "/.forkspec/coverage/unwatched";
/// Where the harness answers for the fakes.
pub const FAKES_PORT: u16 = 7999;
/// Past this many events of a test, only failures are recorded.
pub const EVENT_LIMIT: usize = 2000;

pub const CASSETTE_VERSION: u64 = 1;
pub const CASSETTE_LARGEST_MB: u64 = 50;
/// How many levels its JSON may be nested.
pub const CASSETTE_DEEPEST: usize = 120;
/// The container in which the tests run.
pub const HARNESS: &str = "forkspec-harness";

/// The harness's abstract sockets under `forkspec debug`: for stops, for the view of its pages, and for
/// its inspector.
pub const DEBUG_CONTROL: &str = "forkspec-debug-control";
pub const DEBUG_VIEW: &str = "forkspec-debug-view";
pub const DEBUG_INSPECTOR: &str = "forkspec-debug-inspector";

/// Of what `forkspec run` offers to test runners. It is raised only by a change that breaks them.
pub const API_VERSION: u32 = 1;
