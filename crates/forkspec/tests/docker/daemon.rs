//! A real Docker daemon, which `scripts/docker` keeps in namespaces of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::{env, thread};

use forkspec_host::Home;
use forkspec_toolbox::Toolbox;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::project::{Project, Run};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/docker");

/// It has the image `forkspec/debian` and no route out, and sees every [`Project`] at its own path.
pub struct Docker {
    /// Ends when its input does, and so with this process, however that ends.
    script: Child,
    /// PID 1 of the namespaces.
    init: String,
}

impl Docker {
    /// The one that all tests share. Give your images and containers names of their own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Docker> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    fn start() -> Self {
        let toolbox = Toolbox::ensure(&Home::location(), &|_| ()).unwrap();
        let mut command = Command::new(SCRIPT);
        command.arg("--debian").arg(toolbox.debian()).args(["sh", "-c", "echo ready; cat"]);
        // In a group of its own, a signal to the tests doesn't keep it from cleaning up.
        command.current_dir(env::temp_dir()).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut script = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        if line != "ready\n" {
            panic!("{}", Run::from(script.wait_with_output().unwrap()).output());
        }
        let init = only_child(&only_child(&script.id().to_string()));
        Self { script, init }
    }

    /// A program beside the daemon, such as `docker`, run in `folder`.
    pub fn command(&self, folder: &Path, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--target", &self.init, "--mount", "--net", "--pid", "--ipc", "--uts"]);
        command.args(["/usr/bin/env", "--chdir"]).arg(folder).arg(program).stdin(Stdio::null());
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", "/root");
        command
    }

    /// `docker ARGS`, in the project's folder.
    pub fn run(&self, project: &Project, args: &[&str]) -> Run {
        self.command(project.path(), "docker").args(args).output().unwrap().into()
    }

    /// Does `work` on the daemon's network: to reach a published port, or to bind a server that a
    /// build can reach. A socket stays on that network afterwards.
    pub fn on_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let network = File::open(format!("/proc/{}/ns/net", self.init)).unwrap();
        let enter_and_work = || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        thread::scope(|scope| scope.spawn(enter_and_work).join().unwrap())
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        // This closes its input first.
        self.script.wait().unwrap();
    }
}

fn only_child(pid: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap().trim().to_owned()
}

#[test]
fn the_daemon_has_no_route_out_and_leaves_nothing_behind() {
    let (docker, project) = (Docker::start(), Project::empty());
    let run = ["run", "--detach", "--publish", "8080:80", "forkspec/debian", "sleep", "infinity"];
    docker.run(&project, &run).exits(0);
    let tables = || fs::read_to_string("/proc/thread-self/net/route").unwrap();
    let routes = docker.on_network(tables);
    assert!(routes.lines().skip(1).all(|route| route.starts_with("docker0\t")), "{routes}");

    let init = format!("/proc/{}", docker.init);
    let variables = fs::read_to_string(format!("{init}/environ")).unwrap();
    let cgroups = variables.split('\0').find_map(|it| it.strip_prefix("CGROUPS=")).unwrap();
    let traces = || cgroups.split(' ').chain([init.as_str()]).map(Path::new);
    assert!(traces().all(Path::exists));
    drop(docker);
    assert_eq!(traces().find(|path| path.exists()), None);
}
