//! What of a command's arguments and variables can change a verdict.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use forkspec_host::settings;
use forkspec_select::variables_named_in;

/// Flags of Playwright's and pytest's that only choose tests, workers or reports, and take a value.
const WITH_VALUE: [&str; 16] = [
    "--color",
    "--grep",
    "--html",
    "--junit-xml",
    "--junitxml",
    "--numprocesses",
    "--output",
    "--report-log",
    "--reporter",
    "--shard",
    "--tb",
    "--workers",
    "-g",
    "-j",
    "-k",
    "-n",
];
const ALONE: [&str; 6] = ["--quiet", "--verbose", "-q", "-v", "-vv", "-x"];
/// Runners read the variables that begin so, whether or not a test names them.
const PREFIXES: [&str; 8] =
    ["LANG", "LC_", "NODE_", "PLAYWRIGHT_", "PW_", "PYTEST_", "PYTHON", "TZ"];

/// `is_runner` says whether those flags mean what they do in Playwright and pytest.
pub fn that_matter(command: &[OsString], is_runner: bool) -> Vec<Vec<u8>> {
    let (mut kept, mut words) = (Vec::new(), command.iter().map(|word| word.as_bytes()));
    while let Some(word) = words.next() {
        let text = if is_runner { str::from_utf8(word).unwrap_or_default() } else { "" };
        match text.split_once('=') {
            None if WITH_VALUE.contains(&text) => drop(words.next()),
            None if ALONE.contains(&text) => {}
            Some((flag, _)) if WITH_VALUE.contains(&flag) => {}
            _ => kept.push(word.to_vec()),
        }
    }
    let of_runners = settings::all().filter_map(|(name, _)| name.into_string().ok());
    let of_runners = of_runners.filter(|name| {
        PREFIXES.iter().any(|it| name.starts_with(it)) && !name.contains("_OUTPUT_")
    });
    let names = kept.iter().cloned().chain(of_runners.map(String::into_bytes));
    let variables = variables_named_in(&Vec::from_iter(names).join(&b' '));
    kept.extend(variables.into_iter().flat_map(|(name, value)| [name, value]));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runners_own_flags_for_reports_and_workers_are_left_out() {
        let of = |line: &str, is_runner| {
            that_matter(&Vec::from_iter(line.split(' ').map(Into::into)), is_runner)
        };
        assert_eq!(of("pytest -n 2 --junitxml=a.xml -q tests", true), of("pytest tests", true));
        assert_ne!(of("pytest --browser firefox", true), of("pytest", true));
        assert_ne!(of("load -n 2", false), of("load -n 3", false));
    }
}
