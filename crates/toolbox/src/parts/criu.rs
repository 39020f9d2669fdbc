//! Getting a CRIU that is new enough, and choosing which one runs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use forkspec_host::Progress;
use forkspec_host::settings::{CRIU, PATH};
use forkspec_model::{Problem, Result, problem};

use super::{ToolboxPart, pins};
use crate::enclosure::Enclosure;
use crate::platform::HOST;
use crate::process;
use crate::toolbox::Toolbox;

/// Older ones, such as the suite's own, fail on recent kernels.
const OLDEST: [u32; 3] = [4, 2, 1];

/// CRIU, and the libraries that the suite lacks.
const PINNED: &str = "criu";

/// The packages are unpacked apart from what dpkg manages, and kept beside that in `debs/`.
pub fn part() -> ToolboxPart<'static> {
    ToolboxPart::new("criu", pins::of(PINNED).iter().map(|pin| pin.sha256), make)
}

fn make(toolbox: &Toolbox, folder: &Path, progress: Progress) -> Result<()> {
    pins::download(toolbox, PINNED, &folder.join("debs"), progress)?;
    let script = r#"for package in /job/debs/*.deb; do dpkg-deb --extract "$package" /job; done"#;
    let enclosure = Enclosure::new(&toolbox.root()).bind(folder, "/job");
    enclosure.sh(script, &[], progress)?.or_fail("can't unpack CRIU")
}

impl Toolbox {
    /// The start of a command line that runs a usable CRIU.
    pub fn criu(&self, progress: Progress) -> Result<Vec<OsString>> {
        self.criu.get_or_init(|| choose(self, progress)).clone()
    }
}

/// The user's own if one is named, or else the toolbox's, or else the host's.
fn choose(toolbox: &Toolbox, progress: Progress) -> Result<Vec<OsString>> {
    if let Some(own) = CRIU.get() {
        let argv = vec![own];
        return match fault(&argv) {
            None => Ok(argv),
            Some(fault) => Err(problem!("{CRIU} names a CRIU that can't be used")
                .detail(fault)
                .help(format!("point {CRIU} at CRIU 4.2.1 or newer, or unset it"))),
        };
    }
    let mut problem = Problem::new("no CRIU 4.2.1 or newer was found");
    let mut help = format!("install CRIU 4.2.1 or newer and set {CRIU} to its path");
    let bundled = match part().ensure(toolbox, progress) {
        Ok(folder) => {
            Some(toolbox.loader(&[folder.join(HOST.libraries)], &folder.join("usr/sbin/criu")))
        }
        Err(failure) => {
            tracing::warn!("the toolbox has no CRIU: {}", failure.message);
            problem.details = [vec![failure.message], failure.details].concat();
            help = failure.help.unwrap_or(help);
            None
        }
    };
    let path = PATH.get().unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/local/sbin".into(), "/usr/sbin".into()]);
    let mut on_host: Vec<_> =
        folders.filter_map(|dir| fs::canonicalize(dir.join("criu")).ok()).collect();
    on_host.dedup();
    for argv in bundled.into_iter().chain(on_host.into_iter().map(|file| vec![file.into()])) {
        let Some(fault) = fault(&argv) else { return Ok(argv) };
        tracing::warn!("gave up on a CRIU: {fault}");
        problem = problem.detail(fault);
    }
    Err(problem.help(help))
}

/// Why the CRIU that `argv` starts won't do.
fn fault(argv: &[OsString]) -> Option<String> {
    let name = argv.last()?.display();
    let answer = process::answer(Command::new(&argv[0]).args(&argv[1..]).arg("--version"));
    let Some(answer) = answer else { return Some(format!("`{name} --version` failed")) };
    let Some(version) = answer.lines().find_map(|line| line.strip_prefix("Version: ")) else {
        return Some(format!("`{name} --version` printed no version"));
    };
    let numbers: Vec<u32> =
        version.trim().split(['.', '-']).map_while(|n| n.parse().ok()).collect();
    (numbers[..] < OLDEST[..]).then(|| format!("{name} is version {version}"))
}
