//! The Jobs: a real API server takes them, and their containers' commands are run as it gives them.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::project::{Project, Run};
use crate::{repository, shop, tool};

const PATIENCE: Duration = Duration::from_secs(300);
const TOKEN: &str = "for-this-test";

struct Cluster {
    servers: Vec<Child>,
    folder: Project,
    port: u16,
}

impl Cluster {
    fn start() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, store, peers] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let folder = Project::empty().file("tokens", &format!("{TOKEN},test,1,system:masters"));
        let mut cluster = Self { servers: Vec::new(), folder, port };
        let mut key = Command::new("openssl");
        key.args(["genrsa", "-out", "key"]).current_dir(cluster.folder.path());
        Run::from(key.output().unwrap()).exits(0);
        let [store, peers] = [store, peers].map(|port| format!("http://127.0.0.1:{port}"));
        cluster.serve(
            "etcd",
            &format!(
                "--listen-client-urls={store} --advertise-client-urls={store}
                --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}
                --initial-cluster=default={peers}"
            ),
        );
        cluster.serve(
            "kube-apiserver",
            &format!(
                "--etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port}
                --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=.
                --token-auth-file=tokens --allow-privileged --service-cluster-ip-range=10.0.0.0/24
                --service-account-issuer=test --service-account-key-file=key
                --service-account-signing-key-file=key"
            ),
        );
        let start = Instant::now();
        while cluster.ask("api/v1/namespaces/default", None)["kind"] != "Namespace" {
            let runs = cluster.servers.iter_mut().all(|one| one.try_wait().unwrap().is_none());
            let log = || fs::read_to_string(cluster.folder.path().join("log")).unwrap();
            assert!(runs && start.elapsed() < PATIENCE, "{}", log());
            std::thread::sleep(Duration::from_millis(250));
        }
        cluster
    }

    fn serve(&mut self, program: &str, flags: &str) {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log"));
        let mut command = Command::new(tool(&format!("components/{program}")));
        command.args(flags.split_whitespace()).current_dir(self.folder.path()).env_clear();
        self.servers.push(command.stderr(log.unwrap()).spawn().unwrap());
    }

    fn ask(&self, path: &str, yaml: Option<&str>) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["--noproxy", "*", "--cacert", "apiserver.crt", "--oauth2-bearer", TOKEN]);
        if let Some(yaml) = yaml {
            curl.args(["--header", "content-type: application/yaml", "--data-binary", yaml]);
        }
        curl.arg(format!("https://127.0.0.1:{}/{path}", self.port)).current_dir(self.folder.path());
        serde_json::from_slice(&curl.output().unwrap().stdout).unwrap_or_default()
    }

    fn create(&self, yaml: &str) -> Value {
        let (group, kind) = match yaml.contains("kind: Job") {
            true => ("apis/batch/v1", "jobs"),
            false => ("api/v1", "persistentvolumeclaims"),
        };
        self.ask(&format!("{group}/namespaces/default/{kind}?fieldValidation=Strict"), Some(yaml))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for server in &mut self.servers {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

fn run_pod(job: &Value, index: u64, results: &Path) -> Run {
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let list = |field: &str| container[field].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let words: Vec<_> = list("command").iter().chain(list("args")).map(text).collect();
    let programs = Path::new(env!("CARGO_BIN_EXE_forkspec")).parent().unwrap().display();
    let (project, mut command) = (shop(), Command::new(&words[0]));
    command.args(&words[1..]).current_dir(project.path());
    command.envs(list("env").iter().map(|one| (text(&one["name"]), text(&one["value"]))));
    command.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    command.env("JOB_COMPLETION_INDEX", index.to_string()).env("RESULTS", results);
    command.output().unwrap().into()
}

#[test]
fn the_jobs_are_accepted_and_give_one_verdict() {
    let read =
        |name| fs::read_to_string(repository().join("deploy/kubernetes").join(name)).unwrap();
    let (shards, cluster) = (read("shards.yaml"), Cluster::start());
    let (claim, shards) = shards.split_once("\n---\n").unwrap();
    assert_eq!(cluster.create(&shards.replace("workingDir", "workDir"))["code"], 400);
    let [_, shards, merge] = [claim, shards, &read("merge.yaml")].map(|yaml| {
        let made = cluster.create(yaml);
        assert!(made["metadata"]["uid"].is_string(), "{made:#}");
        made
    });
    drop(cluster);

    assert_eq!(shards["spec"]["completionMode"], "Indexed");
    for job in [&shards, &merge] {
        let nodes = &job["spec"]["template"]["spec"]["nodeSelector"];
        assert_eq!(*nodes, serde_json::json!({ "kubernetes.io/os": "linux" }));
    }
    let results = Project::empty();
    for index in 0..shards["spec"]["completions"].as_u64().unwrap() {
        run_pod(&shards, index, results.path()).exits(0);
    }
    let run = run_pod(&merge, 0, results.path()).exits(1);
    assert!(run.stdout.contains("Tests    1 failed, 4 passed\n"), "{}", run.stdout);
    assert!(run.stdout.contains(".forkspec/runs/1/shard-2/"), "{}", run.stdout);
}
