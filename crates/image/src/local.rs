//! Images in the user's own Docker. It is asked as that user, by their `docker` command.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use forkspec_host::{Caller, settings};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_toolbox::platform::HOST;

use crate::registry::credentials;

const SOCKET: &str = "/var/run/docker.sock";
const ANSWERS_WITHIN: Duration = Duration::from_secs(30);

/// A run asks once for each reference, so that it tests one image whatever is built meanwhile.
#[derive(Default)]
pub struct LocalDocker(Mutex<HashMap<String, Result<Option<String>>>>);

impl LocalDocker {
    /// The id of its image of this name, if it has one for this machine's processor.
    pub fn find(&self, reference: &str) -> Result<Option<String>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(reference) && may_be_there() {
            known.insert(reference.into(), inspect(reference));
        }
        known.get(reference).cloned().unwrap_or(Ok(None))
    }

    pub fn save(&self, id: &str, to: &Path) -> Result<()> {
        let failed = "can't get it from Docker";
        let mut command = Command::new("docker");
        command.args(["image", "save", id]).stdin(Stdio::null());
        command.stdout(File::create(to).context(failed)?);
        let output = Caller::find().output(&mut command).context(failed)?;
        if output.status.success() {
            return Ok(());
        }
        Err(Problem::new(failed).detail(String::from_utf8_lossy(&output.stderr).trim()).help(
            "check that `docker image save` works for it, and that the cache's disk has space",
        ))
    }
}

/// Docker Desktop, Colima and rootless Docker have their sockets elsewhere, and make a context.
fn may_be_there() -> bool {
    settings::DOCKER_HOST.is_set()
        || Path::new(SOCKET).exists()
        || credentials::config_file().with_file_name("contexts").exists()
}

fn inspect(reference: &str) -> Result<Option<String>> {
    let ask = || -> io::Result<Option<(ExitStatus, String)>> {
        let mut answer = tempfile::tempfile()?;
        let mut command = Command::new("docker");
        command.args([
            "image",
            "inspect",
            "--format={{.Id}} {{.Os}}/{{.Architecture}}",
            "--",
            reference,
        ]);
        command.stdin(Stdio::null()).stdout(answer.try_clone()?).stderr(Stdio::null());
        let (mut child, start) = (Caller::find().spawn(&mut command)?, Instant::now());
        while start.elapsed() < ANSWERS_WITHIN {
            if let Some(status) = child.try_wait()? {
                let mut text = String::new();
                answer.rewind().and_then(|()| answer.read_to_string(&mut text))?;
                return Ok(Some((status, text)));
            }
            thread::sleep(Duration::from_millis(5));
        }
        child.kill().and_then(|()| child.wait()).map(|_| None)
    };
    match ask() {
        Ok(Some((status, answer))) if status.success() => {
            let own = format!(" linux/{}", HOST.architecture);
            Ok(answer.trim().strip_suffix(&own).map(String::from))
        }
        // A registry's image of that name may be another than the one that Docker has.
        Ok(None) => Err(problem!("Docker didn't say whether it has {reference}")
            .detail(format!(
                "`docker image inspect` had not ended after {} s",
                ANSWERS_WITHIN.as_secs()
            ))
            .help("resume Docker or stop it, and check DOCKER_HOST")),
        // It lacks the image, is stopped, is closed to this user, or is not installed.
        _ => Ok(None),
    }
}
