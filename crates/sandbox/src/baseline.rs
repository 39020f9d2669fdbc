//! For the benchmark: times CRIU alone on a snapshot's own images, beside each fork.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use forkspec_model::{Context, Result};

use crate::criu::Criu;
use crate::fork::Fork;
use crate::snapshot::Snapshot;

/// Names the file that gets a line of JSON for each fork.
const VARIABLE: &str = "FORKSPEC_BENCH_RESTORE";

pub fn beside(
    snapshot: &Snapshot,
    criu: &Criu,
    fork: impl FnOnce() -> Result<Fork>,
) -> Result<Fork> {
    let Some(path) = std::env::var_os(VARIABLE) else { return fork() };
    let failed = || format!("could not write to {}, which {VARIABLE} names", path.display());
    let mut file = File::options().create(true).append(true).open(&path).with_context(failed)?;
    let is_first = std::fs::read_to_string(&path).with_context(failed)?.lines().count() % 2 == 0;
    let before = is_first.then(|| bare(snapshot, criu)).transpose()?;
    let start = Instant::now();
    let fork = fork()?;
    let took = start.elapsed();
    let bare = before.map_or_else(|| bare(snapshot, criu), Ok)?;
    let line = serde_json::json!({
        "bare_ms": bare.as_millis() as u64,
        "fork_ms": took.as_millis() as u64,
        "bytes": snapshot.memory_bytes(),
    });
    file.write_all(format!("{line}\n").as_bytes()).with_context(failed)?;
    Ok(fork)
}

/// CRIU can't restore a connection without disks and a network, but their making isn't counted.
fn bare(snapshot: &Snapshot, criu: &Criu) -> Result<Duration> {
    let mut fork = snapshot.lay_ground()?;
    let start = Instant::now();
    let waited = snapshot.revive(&mut fork, criu, false)?;
    let took = start.elapsed() - waited;
    // Their end is not to slow what is timed next.
    fork.kill();
    fork.containers().iter().for_each(|container| container.init.wait());
    Ok(took)
}
