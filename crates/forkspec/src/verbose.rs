//! `--verbose`: a log on standard error, with the seconds since the command began.

use std::time::Instant;
use std::{fmt, io};

use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::output;

struct Seconds(Instant);

impl FormatTime for Seconds {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "[{:8.3}]", self.0.elapsed().as_secs_f64())
    }
}

/// Standard error, without secrets. It is given each entry whole.
struct Masked;

impl io::Write for Masked {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        output::note(&output::masked(String::from_utf8_lossy(entry).into_owned()));
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It starts no thread, so the process can still be isolated.
pub fn start() {
    tracing_subscriber::fmt()
        .with_writer(|| Masked)
        .with_timer(Seconds(Instant::now()))
        .with_target(false)
        .log_internal_errors(false)
        .init();
    let system = rustix::system::uname();
    let (kernel, processor) = (system.release().to_string_lossy(), std::env::consts::ARCH);
    tracing::info!("forkspec {} on Linux {kernel}, {processor}", env!("CARGO_PKG_VERSION"));
}
