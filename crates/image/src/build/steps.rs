//! Giving a planned build to BuildKit.

use std::path::PathBuf;

use forkspec_host::Progress;
use forkspec_model::Result;
use forkspec_model::environment::Build;
use forkspec_toolbox::disk;
use serde_json::{Value, json};

use super::daemon::DockerClient;
use super::plan::BuildPlan;
use super::secrets::BuildSecrets;
use super::step_network::{HOST_GATEWAY, HOST_MARK};
use super::storage::NAME_PREFIX;
use super::transcript::Transcript;
use crate::store::JobFolder;

/// A path that is new for each build. BuildKit keeps a copy of a context by its folder's name, and
/// would take a file of the same size and time for the same file.
pub fn context(job: &JobFolder) -> PathBuf {
    job.path.join(context_name(job))
}

fn context_name(job: &JobFolder) -> String {
    format!("context{}", job.path.file_name().unwrap_or_default().display())
}

/// For the one of the plan's `folders` that is at `index`.
pub fn named_context(job: &JobFolder, index: usize) -> PathBuf {
    job.path.join(format!("named{index}"))
}

/// Builds from the job's contexts, and leaves the image's id in `/job/id`.
pub fn run(
    client: &DockerClient,
    job: &JobFolder,
    (build, plan): (&Build, &BuildPlan),
    secrets: &BuildSecrets,
    afresh: bool,
    progress: Progress,
) -> Result<()> {
    disk::make_dir(&context(job))?;
    // The context is filtered already.
    disk::write(&job.path.join("Dockerfile.dockerignore"), "#\n", 0o644)?;

    let enclosure = (secrets.give(client.enclosure_for(job)))
        .file("/run/policy.json", policy(plan).to_string())
        .env("EXPERIMENTAL_BUILDKIT_SOURCE_POLICY", "/run/policy.json");
    let solve = |text: &str, own_flags: Vec<String>, progress: Progress| {
        disk::write(&job.path.join("Dockerfile"), text, 0o644)?;
        let fixed = "docker-buildx build --progress=rawjson --file=/job/Dockerfile";
        let mut argv: Vec<_> = fixed.split(' ').map(String::from).collect();
        argv.extend([flags(build, plan), own_flags, Vec::from_iter(secrets.flags())].concat());
        argv.push(format!("/job/{}", context_name(job)));
        let mut transcript = Transcript::new(plan, &build.args, secrets, progress);
        let exit = enclosure.run(&argv, |line| transcript.read(line))?;
        if exit.succeeded { Ok(()) } else { Err(transcript.failure()) }
    };
    solve(&plan.text, image_flags(build, afresh), progress)?;
    let Some(text) = plan.with_checks() else { return Ok(()) };
    // With the same arguments, the stages that it reads are all cached.
    let stage = format!("--build-arg=TARGETSTAGE={}", plan.target_stage);
    solve(&text, vec!["--output=type=cacheonly".into(), stage], &|_| ())
}

fn image_flags(build: &Build, afresh: bool) -> Vec<String> {
    let mut flags = vec!["--iidfile=/job/id".to_owned()];
    flags.extend(build.target.iter().map(|target| format!("--target={target}")));
    match build.steps.no_cache.as_deref() {
        stages if afresh || stages.is_some_and(<[_]>::is_empty) => flags.push("--no-cache".into()),
        Some(stages) => flags.extend(stages.iter().map(|it| format!("--no-cache-filter={it}"))),
        None => {}
    }
    flags
}

fn flags(build: &Build, plan: &BuildPlan) -> Vec<String> {
    let steps = &build.steps;
    let mut flags = vec!["--allow=network.host".to_owned()];
    flags.push(format!("--network={}", if steps.offline { "none" } else { "host" }));
    flags.extend(steps.host_network.then(|| format!("--cgroup-parent={HOST_MARK}")));
    flags.extend(build.args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
    for (name, id) in &plan.named_images {
        flags.push(format!("--build-context={name}=docker-image://{NAME_PREFIX}{id}"));
    }
    for (index, name) in plan.folders.keys().enumerate() {
        flags.push(format!("--build-context={name}=/job/named{index}"));
    }
    let hosts = steps.extra_hosts.iter();
    for (name, address) in hosts.flat_map(|(name, all)| all.iter().map(move |it| (name, it))) {
        let address = if address == "host-gateway" { HOST_GATEWAY } else { address };
        flags.push(format!("--add-host={name}={address}"));
    }
    flags.extend(steps.shm_size.map(|bytes| format!("--shm-size={bytes}")));
    flags.extend(steps.ulimits.iter().map(|(name, limit)| format!("--ulimit={name}={limit}")));
    flags
}

/// Each reference stands for the image that the plan found. BuildKit may use no other, which the
/// image's key wouldn't cover.
fn policy(plan: &BuildPlan) -> Value {
    let source = |name: &str| format!("docker-image://{name}");
    let mut rules = vec![
        json!({ "action": "DENY", "selector": { "identifier": source("*") } }),
        json!({ "action": "ALLOW", "selector": { "identifier": source(NAME_PREFIX) + "*" } }),
    ];
    rules.extend(plan.images.iter().map(|(reference, id)| {
        json!({
            "action": "CONVERT",
            "selector": { "identifier": source(reference) },
            "updates": { "identifier": source(NAME_PREFIX) + id },
        })
    }));
    json!({ "rules": rules })
}
