//! Runs real tools where they can reach neither the network nor the user's settings.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

pub struct Run {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn text(&self) -> String {
        format!("{}{}exit {}\n", self.stdout, self.stderr, self.exit)
    }

    pub fn json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(&self.stdout)
    }
}

pub fn tool(path: &str) -> PathBuf {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/adopt").join(path);
    tool.canonicalize().unwrap_or_else(|_| panic!("{path} is missing: run scripts/setup-adopt"))
}

/// A command in an empty network namespace, with telemetry off.
pub fn offline(program: impl AsRef<Path>, folder: &Path, home: &Path) -> Command {
    let path = format!("{}:{}", tool("bin").display(), env::var("PATH").unwrap());
    let mut command = Command::new("unshare");
    command.args(["--net", "--map-root-user"]).arg(program.as_ref()).current_dir(folder);
    command.env_clear().env("PATH", path).env("HOME", home).envs([
        ("DO_NOT_TRACK", "1"),
        ("ALCHEMY_TELEMETRY_DISABLED", "1"),
        ("CHECKPOINT_DISABLE", "1"),
        ("NO_COLOR", "1"),
        // Optimising a program that lives for a second only costs time.
        ("BUN_JSC_useDFGJIT", "0"),
    ]);
    command.env("BUN_RUNTIME_TRANSPILER_CACHE_PATH", tool("").join("bun-cache"));
    command
}

pub fn run(command: &mut Command, stdin: &[u8]) -> Run {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // A command may stop reading early, as on a bad plan.
        scope.spawn(move || input.write_all(stdin));
        child.wait_with_output().unwrap()
    });
    Run {
        exit: output.status.code().expect("the command was killed"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
