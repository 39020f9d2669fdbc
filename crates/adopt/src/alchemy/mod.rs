//! Plans an Alchemy stack through the hook, which the project's own Bun and Alchemy run.

mod installation;
mod outcome;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, io};

use crate::args::Args;
use crate::error::CheckError;
use crate::plan::DeployPlan;
use outcome::HookOutcome;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../hook/", $name)))),*] };
}

const HOOK: [(&str, &str); 7] =
    embedded!["main.ts", "engine.ts", "watch.ts", "store.ts", "rows.ts", "probe.ts", "values.ts"];

pub fn plan(project: &Path, args: &Args) -> Result<DeployPlan, CheckError> {
    let stage = args.stage.clone().or_else(|| env::var("ALCHEMY_STAGE").ok());
    let stage = stage.filter(|stage| !stage.is_empty()).ok_or_else(|| {
        CheckError::new("nothing to verify: no stage and no plan")
            .help("pass --stage for an Alchemy stack, or --plan for OpenTofu, Terraform or Pulumi")
    })?;
    let config = existing_file(project, &args.config)
        .map_err(|failure| failure.help("run this in an Alchemy project, or pass --config"))?;
    let env_file = args.env_file.as_deref().map(|file| existing_file(project, file)).transpose()?;
    installation::check_alchemy(&config)?;

    let scratch =
        tempfile::Builder::new().prefix("forkspec-adopt-").tempdir().map_err(no_scratch)?;
    let folder = fs::canonicalize(scratch.path()).map_err(no_scratch)?;
    for (name, source) in HOOK {
        fs::write(folder.join(name), source).map_err(no_scratch)?;
    }
    let outcome_file = folder.join("outcome.json");
    let request = serde_json::json!({
        "config": config.to_string_lossy(),
        "stage": stage,
        "profile": args.profile,
        "envFile": env_file.as_deref().map(Path::to_string_lossy),
        "outcomeFile": outcome_file.to_string_lossy(),
    });
    let status = run_hook(project, &config, &folder, &request.to_string())?;

    let outcome = fs::read(&outcome_file).ok().filter(|_| status.success());
    let help = format!("run `alchemy plan --stage {stage}` to see Alchemy's own message");
    match outcome.and_then(|json| serde_json::from_slice::<HookOutcome>(&json).ok()) {
        Some(outcome) => {
            let mut plan = outcome.into_plan(&args.config, help)?;
            doubt_env_files(project, &mut plan);
            Ok(plan)
        }
        None => {
            Err(CheckError::new(format!("Bun stopped before the plan was made ({status})"))
                .help(help))
        }
    }
}

/// Bun picks these by the NODE_ENV that it starts with, and Node loads none. So the deploy may get
/// other values than the plan did.
fn doubt_env_files(project: &Path, plan: &mut DeployPlan) {
    let is_testing = env::var_os("NODE_ENV").is_some_and(|mode| mode == "test");
    let modes = ["production", "development"].into_iter().chain(is_testing.then_some("test"));
    let names = modes.flat_map(|mode| [format!(".env.{mode}"), format!(".env.{mode}.local")]);
    for name in [".env.local".to_owned()].into_iter().chain(names) {
        if project.join(&name).is_file() {
            plan.doubt(&format!(
                "whether the deploy loads {name} depends on how Alchemy is started: \
                 move its values to .env, or rename it and pass it to both commands with --env-file"
            ));
        }
    }
}

fn run_hook(
    project: &Path,
    config: &Path,
    hook: &Path,
    request: &str,
) -> Result<ExitStatus, CheckError> {
    let status = Command::new(installation::bun(config))
        .arg("--no-install")
        .arg(hook.join("main.ts"))
        .arg(request)
        .current_dir(project)
        .envs([("ALCHEMY_TELEMETRY_DISABLED", "1"), ("DO_NOT_TRACK", "1")])
        // Alchemy's command sets it, and a stack may declare other resources because of it.
        .env("NODE_ENV", "production")
        .stdin(Stdio::null())
        // Whatever the stack, a provider or a crash prints may hold a secret.
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    status.map_err(|error| {
        CheckError::new(format!("can't start Bun: {error}")).help(
            "put `bun` on the PATH, or add it to the project with `npm install --save-dev bun`",
        )
    })
}

fn existing_file(project: &Path, file: &Path) -> Result<PathBuf, CheckError> {
    let found = fs::canonicalize(project.join(file)).and_then(|path| {
        if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(path) }
    });
    found.map_err(|error| CheckError::new(format!("{} can't be read: {error}", file.display())))
}

fn no_scratch(error: io::Error) -> CheckError {
    CheckError::new(format!("can't write to a temporary folder: {error}"))
        .help("set TMPDIR to a folder that you can write to")
}
