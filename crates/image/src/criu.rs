//! Getting a CRIU that is new enough, and choosing which one runs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use forkspec_model::{Problem, Result};

use crate::enclosure::Enclosure;
use crate::platform::HOST;
use crate::{Progress, bootstrap, disk, process};

/// Older ones, such as the suite's own, fail on recent kernels.
const OLDEST: [u32; 3] = [4, 2, 1];
const VARIABLE: &str = "FORKSPEC_CRIU";

/// Where the pinned packages are unpacked in the toolbox, apart from what dpkg manages.
pub const PREFIX: &str = "opt/criu";

/// Adds the pinned CRIU to the toolbox at `root`. Files leave the pool when they are superseded,
/// so a failed download is no error: the toolbox is of use without.
pub fn install(root: &Path, mirror: &str, work: &Path, progress: Progress) -> Result<()> {
    let staged = work.join("criu");
    // The address may hold a login, so it travels in the environment.
    let enclosure = Enclosure::new(root).online().bind(work, "/work").env("MIRROR", mirror);
    let script = r#"/usr/lib/apt/apt-helper -q download-file "$MIRROR/pool/main/$1" "$2" "SHA256:$3" -o APT::Sandbox::User=root"#;
    for (path, sum) in HOST.criu {
        let name = format!("{sum}.deb");
        let argv = ["sh", "-c", script, "sh", path, &format!("/work/{name}"), sum];
        if !enclosure.run(&argv, progress)?.succeeded {
            progress("The mirror didn't give the pinned CRIU; going on without it");
            return Ok(());
        }
    }
    bootstrap::unpack_debs(work, &staged)?;
    disk::rename(&staged, &root.join(PREFIX))
}

/// `bundled` starts the toolbox's CRIU, if it has one.
pub fn choose(bundled: Option<Vec<OsString>>, toolbox: &Path) -> Result<Vec<OsString>> {
    if let Some(own) = env::var_os(VARIABLE).filter(|own| !own.is_empty()) {
        let argv = vec![own];
        return match fault(&argv) {
            None => Ok(argv),
            Some(fault) => Err(Problem::new(format!("{VARIABLE} names a CRIU that can't be used"))
                .detail(fault)
                .help(format!("point {VARIABLE} at CRIU 4.2.1 or newer, or unset it"))),
        };
    }
    let mut problem = Problem::new("no CRIU 4.2.1 or newer was found");
    if bundled.is_none() {
        problem = problem.detail(format!(
            "the toolbox has none: Debian's mirror didn't give {}\n(to try again, remove {})",
            HOST.criu[0].0,
            toolbox.display()
        ));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/local/sbin".into(), "/usr/sbin".into()]);
    let mut on_host: Vec<_> =
        folders.filter_map(|dir| fs::canonicalize(dir.join("criu")).ok()).collect();
    on_host.dedup();
    for argv in bundled.into_iter().chain(on_host.into_iter().map(|file| vec![file.into()])) {
        match fault(&argv) {
            None => return Ok(argv),
            Some(fault) => problem = problem.detail(fault),
        }
    }
    Err(problem.help(format!(
        "install CRIU 4.2.1 or newer and set {VARIABLE} to its path, or use --engine replay"
    )))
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
