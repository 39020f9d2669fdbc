//! Finds the process and the reason in the log of a failed dump or restore.

use forkspec_model::Problem;

/// Errors that CRIU also logs when all is well, or that only repeat that it failed.
const NOISE: [&str; 3] = ["RLIMIT_NOFILE", "Dumping FAILED", "Restoring FAILED"];

/// Whether the error is about a Unix socket whose other end is in another container.
fn is_foreign_socket(error: &str) -> bool {
    (error.contains("Unix socket") && error.contains("not found"))
        || (error.contains("Unix socket") && error.contains("without peer"))
        || error.contains("half of stream unix connection")
}

pub fn explain(log: &str, last_word: &str) -> Problem {
    let errors: Vec<_> = log
        .lines()
        .filter(|line| !NOISE.iter().any(|noise| line.contains(noise)))
        .filter_map(|line| Some(line.split_once("Error (")?.1.split_once("): ")?.1.trim()))
        .collect();
    let foreign = errors.iter().any(|error| is_foreign_socket(error));
    let reason = match errors.first() {
        _ if foreign => "it holds a Unix socket that another service made or answers on",
        Some(first) => first,
        None => log.lines().next_back().unwrap_or(last_word),
    };
    let mut problem = Problem::new(match errors.iter().find_map(|error| process_in(error)) {
        Some(process) => format!("process {process:?}: {reason}"),
        None => reason.to_owned(),
    });
    problem.details = errors.iter().take(6).map(|error| format!("CRIU: {error}")).collect();
    problem.help = foreign.then(|| "connect the two over TCP".to_owned());
    problem
}

/// The name of the process that an error gives the id of. A failed dump leaves it alive.
fn process_in(error: &str) -> Option<String> {
    let (_, rest) = error.split_once("(pid: ")?;
    let pid: u32 = rest.split_once(')')?.0.parse().ok()?;
    Some(std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim().to_owned())
}
