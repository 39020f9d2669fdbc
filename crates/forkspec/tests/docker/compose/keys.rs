//! Each key that Compose knows for a service is compared, refused by name, or can't matter.

use std::collections::BTreeSet;
use std::fs;

use regex::bytes::Regex;
use serde_json::{Deserializer, Value};

use super::case::{Case, compose, project};
use super::{COMMON, LIFECYCLE, LIMITS, MOUNTS, NETWORKS, PROCESS, SILENT};

/// Keys that stop the run, each with a value that does. Some have harmless values too.
const REFUSED: &[(&str, &str)] = &[
    ("cgroup", "host"),
    ("credential_spec", "{ file: spec.json }"),
    ("devices", "[/dev/kvm]"),
    ("gpus", "all"),
    ("ipc", "'service:other'"),
    ("models", "[chat]"),
    ("pid", "host"),
    ("pre_start", "[{ command: [migrate] }]"),
    ("privileged", "true"),
    ("provider", "{ type: cloud }"),
    ("runtime", "nvidia"),
    ("use_api_socket", "true"),
    ("userns_mode", "keep-id"),
    ("uts", "host"),
];

/// They can't change a verdict, as those in cases/silent.yaml, but Docker takes them only on a host
/// with certain disks or a certain kernel.
const SILENT_UNTRIED: &[(&str, &str)] = &[
    ("blkio_config", "{ weight: 300 }"),
    ("cpu_rt_period", "1000"),
    ("cpu_rt_runtime", "400"),
    ("oom_kill_disable", "true"),
    ("storage_opt", "{ size: 1G }"),
];

/// The specification's schema, as the real Compose carries it.
fn schema() -> Value {
    let plugins = "/../../target/tools/docker/usr/libexec/docker/cli-plugins";
    let program =
        fs::read(format!("{}{plugins}/docker-compose", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let start = Regex::new(r#"\{\s+"\$schema": "[^"]+",\s+"\$id": "compose_spec.json""#).unwrap();
    let text = &program[start.find(&program).unwrap().start()..];
    Deserializer::from_slice(text).into_iter().next().unwrap().unwrap()
}

/// A service's keys, and those of its `deploy`.
fn keys(service: &Value, deploy: &Value) -> Vec<String> {
    let names = |of: &Value| of.as_object().into_iter().flatten().map(|it| it.0.clone()).collect();
    let (own, inner): (Vec<_>, Vec<_>) = (names(service), names(deploy));
    own.into_iter().chain(inner.iter().map(|key| format!("deploy.{key}"))).collect()
}

fn file_with(keys: &[(&str, &str)]) -> String {
    let lines: String = keys.iter().map(|(key, value)| format!("    {key}: {value}\n")).collect();
    let rest = "  other: { image: forkspec/debian }\nmodels: { chat: { model: chat } }\n";
    format!("name: shop\nservices:\n  web:\n    image: forkspec/debian\n{lines}{rest}")
}

fn list(keys: &[(&str, &str)]) -> crate::project::Run {
    let project = project(&file_with(keys)).file("forkspec/plan.json", r#"{ "ignore": [] }"#);
    compose(&project, &["config", "--quiet"]).exits(0);
    project.run(&["list"])
}

#[test]
fn no_key_of_the_specification_is_left_out() {
    let mut covered: BTreeSet<_> =
        REFUSED.iter().chain(SILENT_UNTRIED).map(|it| it.0.into()).collect();
    for text in [COMMON, PROCESS, LIMITS, MOUNTS, NETWORKS, LIFECYCLE, SILENT] {
        for service in Case::new(text).config["services"].as_object().unwrap().values() {
            covered.extend(keys(service, &service["deploy"]));
        }
        // Compose has applied these by then, or left their service out.
        let applied = ["env_file", "extends", "profiles", "pull_refresh_after"];
        covered.extend(
            applied
                .iter()
                .filter(|key| text.contains(&format!(" {key}: ")))
                .map(|it| it.to_string()),
        );
    }
    let all = &schema()["$defs"];
    let all = keys(&all["service"]["properties"], &all["deployment"]["properties"]);
    assert!(all.len() > 100);
    assert_eq!(all.iter().filter(|key| !covered.contains(*key)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_key_that_is_not_honoured_is_refused_by_name_unless_it_cannot_matter() {
    for key in REFUSED {
        let said = list(&[*key]).exits(2).output();
        assert!(said.contains(&format!("ignore: [\"web.{}\"]", key.0)), "{said}");
    }
    assert_eq!(list(SILENT_UNTRIED).exits(0).stderr, "");
}
