//! Each Dockerfile in `cases/` is built by real BuildKit and by forkspec, and the images must agree.

mod case;
mod compose;
mod listing;
mod reference;
mod server;

use std::process::Command;
use std::sync::LazyLock;
use std::{fs, thread};

use forkspec_host::Home;
use forkspec_image::Images;
use forkspec_model::environment::{Build, ImageSource};
use forkspec_toolbox::Toolbox;
use serde_json::Value;

use self::case::{Case, Outcome};
use self::listing::Listing;
use crate::daemon::Docker;
use crate::project::{Project, Run};

/// What the cases start from: a shell and a few tools, so that whole images are quick to compare.
const BASE: &str = include_str!("base.Dockerfile");

struct Builders {
    docker: &'static Docker,
    images: Images,
    /// The context of every case.
    project: Project,
    server: String,
    _home: Home,
}

impl Builders {
    fn new() -> Self {
        static BASE_IS_BUILT: LazyLock<Run> = LazyLock::new(|| {
            let project = Project::empty().file("Dockerfile", BASE);
            Docker::shared().run(&project, &["build", "--tag=base", "."]).exits(0)
        });
        LazyLock::force(&BASE_IS_BUILT);
        let (docker, home, project) = (Docker::shared(), Home::open().unwrap(), Project::empty());
        let mut fill = Command::new("sh");
        fill.args(["-ec", include_str!("context.sh")]).current_dir(project.path());
        Run::from(fill.output().unwrap()).exits(0);
        let toolbox = Toolbox::ensure(home.path(), &|_| ()).unwrap();
        let images = Images::open(home.path(), &toolbox).unwrap();
        let server = server::start(docker, project.path().join("served"));
        Self { docker, images, project, server, _home: home }
    }

    fn with_docker(&self, case: &Case) -> Result<Listing, String> {
        let (folder, tag) = (tempfile::tempdir().unwrap(), format!("case-{}", case.name));
        let file = folder.path().join("Dockerfile");
        // It has no registry to get that frontend from.
        let text = case.for_docker.as_ref().unwrap_or(&case.text);
        fs::write(&file, text.replace("# syntax=docker/dockerfile:1\n", "")).unwrap();
        let docker = || self.docker.command(&self.project.path().join("context"), "docker");
        let build = |output: &str| {
            let mut command = docker();
            command.args(["build", ".", output, "--allow=network.host", "--file"]).arg(&file);
            command.arg(format!("--build-arg=SERVER={}", self.server));
            command.args(case.docker_flags()).output().unwrap()
        };
        let tagged = Run::from(build(&format!("--tag={tag}")));
        if tagged.code != Some(0) {
            return Err(tagged.output());
        }
        let inspect = ["image", "inspect", "--format={{json .Config}}", &tag];
        let settings = serde_json::from_slice(&docker().args(inspect).output().unwrap().stdout);
        Ok(Listing::new(&build("--output=type=tar,dest=-").stdout, settings.unwrap()))
    }

    fn with_forkspec(&self, case: &Case) -> Result<Listing, String> {
        let work = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (frozen, root) = (work.path().join("frozen"), work.path().join("root"));
        let project = forkspec_context::Project::freeze_without(
            self.project.path(),
            "forkspec",
            &frozen,
            &["secret.txt".into()],
        );
        let mut build = case.build();
        build.args.insert("SERVER".into(), self.server.clone());
        build.tagged.insert("base".into(), Build::of_text(BASE).into());
        let image =
            self.images.get(&case.name, &ImageSource::from(build), &project.unwrap(), &|_| ());
        let image = image.map_err(|problem| problem.to_string())?;

        // As a run unpacks it.
        fs::create_dir(&root).unwrap();
        match self.images.layers(&image) {
            Some(layers) => {
                layers.iter().for_each(|layer| self.images.apply(layer, &root).unwrap())
            }
            None => self.images.unpack(&image, &root).unwrap(),
        }
        let mut tar = Command::new("tar");
        tar.args([
            "-c",
            "--numeric-owner",
            "--xattrs",
            "--xattrs-include=security.capability",
            ".",
        ]);
        let kinds = fs::read_dir(Home::location().join("images/2/docker/image")).unwrap().flatten();
        let mut files =
            kinds.map(|kind| kind.path().join("imagedb/content/sha256").join(&image.id));
        let stored = files.find_map(|file| fs::read(file).ok()).unwrap();
        let settings = serde_json::from_slice::<Value>(&stored).unwrap()["config"].take();
        Ok(Listing::new(&tar.current_dir(&root).output().unwrap().stdout, settings))
    }

    /// What is wrong, if anything.
    fn compare(&self, case: &Case) -> Option<String> {
        let (theirs, ours) = thread::scope(|scope| {
            let asks = !matches!(case.outcome, Outcome::Refused(_));
            let theirs = scope.spawn(move || asks.then(|| self.with_docker(case)));
            let ours = self.with_forkspec(case);
            (theirs.join().unwrap(), ours)
        });
        let fault = match (&case.outcome, theirs, ours) {
            (Outcome::Builds, Some(Ok(theirs)), Ok(ours)) => theirs.differences(&ours)?,
            (Outcome::Fails(words), Some(Err(_)), Err(ours))
            | (Outcome::Refused(words), _, Err(ours))
                if ours.contains(words) =>
            {
                return None;
            }
            (_, theirs, ours) => {
                let end = |built: Result<_, String>| built.err().unwrap_or("it is built".into());
                format!("Docker: {}\nforkspec: {}", theirs.map(end).unwrap_or_default(), end(ours))
            }
        };
        Some(format!("=== {}\n{fault}", case.name))
    }
}

fn check(slow: bool) {
    let cases: Vec<_> = Case::all().into_iter().filter(|case| case.is_slow == slow).collect();
    let builders = &Builders::new();
    // Builds that overlap share forkspec's daemon, and spare its start.
    let faults: Vec<_> = thread::scope(|scope| {
        let faults =
            |part: &[Case]| Vec::from_iter(part.iter().filter_map(|it| builders.compare(it)));
        let parts = cases.chunks(cases.len().div_ceil(2));
        let halves: Vec<_> = parts.map(|part| scope.spawn(move || faults(part))).collect();
        halves.into_iter().flat_map(|half| half.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn images_agree_with_buildkit() {
    check(false);
}

#[test]
fn stress_rarer_images_and_failures_agree_with_buildkit() {
    check(true);
}
