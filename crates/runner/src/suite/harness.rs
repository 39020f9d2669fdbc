//! The container in which the suite's TypeScript runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use forkspec_context::{Project, Read};
use forkspec_host::{Events, digest};
use forkspec_model::shared::ENVIRONMENT_FILE;
use forkspec_model::suite::{Discovery, Suite};
use forkspec_model::{Context, Logged, Result, problem};
use forkspec_observe::reads;
use forkspec_sandbox::{ContainerPlan, Fork, MountKind, MountPlan, Process, Sandbox};
use include_dir::{Dir, include_dir};

use super::workspace::Workspace;
use crate::logs::tail;
use crate::machine::Machine;

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/src");
pub const SDK_MANIFEST: &str = include_str!("../../../../sdk/package.json");

pub const NAME: &str = forkspec_model::shared::HARNESS;
/// Where the gateway's program is mounted.
pub const GATEWAY: &str = "/.forkspec/gateway";
const SDK_MOUNT: &str = "/.forkspec/sdk";
const PROJECT_MOUNT: &str = Read::MOUNT;
const DISCOVERY_FILE: &str = "/tmp/discovery.json";
/// sdk/src/core/rewrite/modules.ts writes this folder beside the file above, and reads it in the SDK's.
const REWRITES: &str = "rewrites";
const DISCOVERY_LIMIT: Duration = Duration::from_secs(60);

/// The suite sees these and the variables named with `--env`, whatever the host has.
const ENV: [(&str, &str); 8] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("NO_COLOR", "1"),
    ("DO_NOT_TRACK", "1"),
    ("BUN_RUNTIME_TRANSPILER_CACHE_PATH", "0"),
    // A tail call would drop the frame that tells where an op was made.
    ("BUN_JSC_useTailCalls", "0"),
    // Twenty times the usual. Each fork would optimise the same warm code, and then end.
    ("BUN_JSC_thresholdForOptimizeAfterWarmUp", "20000"),
    ("BUN_JSC_thresholdForOptimizeAfterLongWarmUp", "20000"),
    ("BUN_JSC_thresholdForOptimizeSoon", "20000"),
];

pub struct Harness {
    pub plan: ContainerPlan,
    pub suite: &'static str,
    env: BTreeMap<String, String>,
    /// Where the suite's packages are installed. The path is a digest of what was asked for.
    packages: Option<PathBuf>,
    /// Where something is mounted in the project, from its root.
    mount_point: Option<PathBuf>,
}

/// The harness's container with nothing of a project in it.
pub fn bare(machine: &Machine, events: &Events) -> Result<ContainerPlan> {
    let (root, usr) = events.task("prepare the harness's image", |progress| {
        let (image, usr) = machine.images.harness(progress)?;
        Ok((machine.unpack(&image, progress)?, usr))
    })?;
    let mounts = vec![read_only(usr, "/usr")];
    Ok(ContainerPlan { name: NAME.into(), image: root, mounts, ..ContainerPlan::default() })
}

pub fn bun(args: &[&str]) -> Process {
    // Left alone, Bun would load the project's .env and bunfig.toml, and fetch missing packages.
    let bun = ["bun", "--no-env-file", "--no-install", "--config=/dev/null"];
    Process {
        command: bun.iter().chain(args).map(|&arg| arg.into()).collect(),
        env: ENV.map(|(name, value)| (name.into(), value.into())).into(),
        ..Process::default()
    }
}

/// The same on any machine.
pub fn sdk_digest() -> String {
    digest::of_list(sdk_files().into_iter().map(|(_, content)| content))
}

/// The SDK as a package: each file's path and content.
pub fn sdk_files() -> Vec<(PathBuf, &'static [u8])> {
    let mut files = vec![("package.json".into(), SDK_MANIFEST.as_bytes())];
    let mut folders = vec![&SDK];
    while let Some(folder) = folders.pop() {
        let own = folder.files().map(|file| (Path::new("src").join(file.path()), file.contents()));
        files.extend(own);
        folders.extend(folder.dirs());
    }
    files
}

pub fn sdk_path(path: &str) -> String {
    format!("{SDK_MOUNT}/{path}")
}

pub fn read_only(source: PathBuf, target: impl AsRef<Path>) -> MountPlan {
    let source = forkspec_sandbox::MountSource::Host(source);
    MountPlan { source, target: target.as_ref().into(), kind: MountKind::ReadOnly }
}

fn copy_files(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}

impl Harness {
    pub fn prepare(workspace: &Workspace) -> Result<Self> {
        let Workspace { machine, project, events, source, .. } = workspace;
        let mut plan = bare(machine, events)?;
        let sdk = machine.sandbox.memory().join("sdk");
        fs::create_dir(&sdk).and_then(|()| SDK.extract(&sdk)).context("could not write the SDK")?;
        let own = events.task("install the SDK's packages", |progress| {
            machine.toolbox.packages(SDK_MANIFEST, progress)
        })?;
        plan.mounts.push(read_only(own, "/.forkspec/node_modules"));
        plan.mounts.push(read_only(sdk, SDK_MOUNT));
        plan.mounts.push(read_only(machine.sandbox.gateway(), GATEWAY));
        plan.mounts.push(read_only(project.files().into(), PROJECT_MOUNT));

        let suite = project.files().join(source.suite);
        let packages = events.task("install the suite's packages", |progress| {
            machine.images.install_packages(&suite, progress)
        })?;
        let mut mounted =
            packages.clone().map(|it| (it, Path::new(source.suite).join("node_modules")));
        if let Some(index) = &source.made_up {
            let folder = machine.sandbox.memory().join("suite");
            let written =
                fs::create_dir(&folder).and_then(|()| fs::write(folder.join("index.ts"), index));
            written.context("could not write a suite for the compose file")?;
            mounted = Some((folder, source.suite.into()));
        }
        plan.mounts.extend(
            mounted.clone().map(|(from, to)| read_only(from, Path::new(PROJECT_MOUNT).join(to))),
        );
        let (env, mount_point) = (source.env.clone(), mounted.map(|(_, to)| to));
        let harness = Self { plan, suite: source.suite, env, packages, mount_point };
        harness.make_room(project).map(|()| harness)
    }

    /// The project is mounted read-only, so a mount point in it has to be there already.
    pub fn make_room(&self, project: &Project) -> Result<()> {
        let point = self.mount_point.as_ref().map(|point| project.files().join(point));
        point
            .map_or(Ok(()), fs::create_dir_all)
            .context("could not make room for the suite's packages")
    }

    /// A digest of all that a script can read here but the project's files.
    pub fn identity(&self) -> String {
        digest::of_value(&(self.suite, &self.packages, &self.plan.image, sdk_digest()))
    }

    pub fn process(&self) -> Process {
        self.script("main.ts", &[NAME, ENVIRONMENT_FILE, reads::JOURNAL])
    }

    /// Loads the whole suite in a container that is then thrown away.
    pub fn discover(&self, sandbox: &Arc<Sandbox>) -> Result<Suite> {
        let fork = Fork::of_one(sandbox, self.plan.clone())?;
        let container = &fork.containers()[0];
        let script = self.script("discover.ts", &[DISCOVERY_FILE]);
        let done = container.agent.exec(script, None, Some(DISCOVERY_LIMIT))?;
        let Ok(found) = fs::read(fork.root(container).join(&DISCOVERY_FILE[1..])) else {
            let what = match done.timed_out {
                true => format!("did not load within {} s", DISCOVERY_LIMIT.as_secs()),
                false => format!("{} while it was loading", done.exit),
            };
            let problem = problem!("the suite in {}/ {what}", self.suite);
            return Err(problem.details(tail(&(done.stdout + &done.stderr))).help(
                "a module's top level should only define things: do the work in `setup` or a test",
            ));
        };
        let rewrites = fork.root(container).join(&DISCOVERY_FILE[1..]).with_file_name(REWRITES);
        copy_files(&rewrites, &sandbox.memory().join("sdk").join(REWRITES))
            .or_log("each harness will rewrite the suite's modules itself");
        match serde_json::from_slice(&found).context("could not read what the suite defines")? {
            Discovery::Suite(suite) => Ok(suite),
            Discovery::Problem(problem) => Err(problem),
        }
    }

    fn script(&self, name: &str, args: &[&str]) -> Process {
        let mut process = self.sdk_script(&format!("harness/{name}"), args);
        process.env.extend(self.env.clone());
        process
    }

    /// Runs a script of the SDK on the suite, without the suite's variables.
    pub fn sdk_script(&self, path: &str, args: &[&str]) -> Process {
        let mut process = bun(&[&[sdk_path(path).as_str(), self.suite], args].concat());
        process.workdir = Some(PROJECT_MOUNT.into());
        process
    }
}
