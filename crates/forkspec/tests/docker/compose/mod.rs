//! Services that see the same under forkspec as under Compose.

mod accepted;
mod case;
mod keys;

use std::collections::{BTreeMap, BTreeSet};

use accepted::{ACCEPTED, is_accepted};
use case::{Case, Facts};

const COMMON: &str = include_str!("cases/common.yaml");
const PROCESS: &str = include_str!("cases/process.yaml");
const LIMITS: &str = include_str!("cases/limits.yaml");
const MOUNTS: &str = include_str!("cases/mounts.yaml");
const NETWORKS: &str = include_str!("cases/networks.yaml");
const IPV6: &str = include_str!("cases/ipv6.yaml");
const LIFECYCLE: &str = include_str!("cases/lifecycle.yaml");
const SILENT: &str = include_str!("cases/silent.yaml");

/// Each difference that is not accepted, with the services that see it.
fn differences(docker: &Facts, forkspec: &Facts) -> BTreeMap<String, Vec<String>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for key @ (who, fact) in docker.keys().chain(forkspec.keys()).collect::<BTreeSet<_>>() {
        let [theirs, ours] = [docker, forkspec].map(|it| it.get(key).map_or("(absent)", |it| it));
        if theirs != ours && !is_accepted(who, fact, theirs, ours) {
            let text = format!("{fact}: {theirs:?} under Docker, but {ours:?}");
            found.entry(text).or_default().push(who.clone());
        }
    }
    found
}

#[track_caller]
fn assert_same(docker: &Facts, forks: &[(&str, Facts)]) {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (fork, facts) in forks {
        for (text, who) in differences(docker, facts) {
            found.entry(format!("{text} in {}", who.join(", "))).or_default().push(*fork);
        }
    }
    let lines: Vec<_> = found.iter().map(|(text, forks)| format!("{text} {forks:?}")).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
}

/// Compares a live fork and a restored one with Docker, and gives Docker's facts.
#[track_caller]
fn agrees(case: &Case) -> Facts {
    let (docker, forks) = (case.under_docker(), case.under_forkspec("criu", &[]));
    assert!(forks.iter().any(|(fork, _)| *fork == "restored"));
    assert!(forks.iter().any(|(fork, _)| *fork == "live"));
    assert_same(&docker, &forks);
    docker
}

/// The comparison can fail: if forkspec ignores these keys, each one's namesake service sees it.
#[track_caller]
fn agrees_only_with(text: &'static str, keys: &str) {
    let case = Case::new(text);
    let docker = agrees(&case);
    let ignore: Vec<_> = keys.split_whitespace().map(|key| format!("{key}.{key}")).collect();
    let found = differences(&docker, &case.under_forkspec("criu", &ignore)[0].1);
    let seen = |key: &&str| found.values().flatten().any(|who| who == key);
    assert_eq!(keys.split_whitespace().filter(|key| !seen(key)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_common_keys_agree() {
    let docker = agrees(&Case::new(COMMON));
    // No accepted difference is so wide that it would hide another value of what the case asks for.
    for (who, fact) in [
        ("watcher", "host name"),
        ("watcher", "stdin"),
        ("plain", "place"),
        ("plain", "to db"),
        ("db", "memory"),
        ("db", "limit open files"),
        ("web", "/site can be written"),
        ("(host)", "localhost:18080"),
    ] {
        let mut wrong = docker.clone();
        *wrong.get_mut(&(who.into(), fact.into())).unwrap() = "other".into();
        assert_eq!(differences(&docker, &wrong).len(), 1, "{fact} of {who}");
    }
}

#[test]
fn the_manual_gives_each_accepted_difference() {
    let manual = include_str!("../../../../../docs/containers.md");
    for accepted in ACCEPTED {
        assert!(manual.contains(&format!("| {} |", accepted.reason)), "{}", accepted.reason);
    }
}

#[test]
fn stress_the_common_keys_agree_on_the_replay_engine() {
    let case = Case::new(COMMON);
    assert_same(&case.under_docker(), &case.under_forkspec("replay", &[]));
}

#[test]
fn stress_processes_agree() {
    agrees_only_with(PROCESS, "domainname group_add hostname init stdin_open tty");
}

#[test]
fn stress_limits_and_rights_agree() {
    let keys = "cap_add cap_drop cpu_period cpu_quota cpus mem_limit oom_score_adj pids_limit
        security_opt shm_size sysctls ulimits";
    agrees_only_with(LIMITS, keys);
}

#[test]
fn stress_mounts_agree() {
    agrees_only_with(MOUNTS, "read_only tmpfs volumes_from");
}

#[test]
fn stress_networks_agree() {
    agrees_only_with(NETWORKS, "dns_opt dns_search extra_hosts mac_address network_mode");
}

#[test]
fn stress_ipv6_agrees() {
    let docker = agrees(&Case::new(IPV6));
    assert_eq!(docker[&("plain".into(), "to6 twin".into())], "twin twin");
    assert_eq!(docker[&("both".into(), "resolve6 fixed".into())], "fd00:77::5");
}

#[test]
fn stress_starts_and_stops_agree() {
    agrees(&Case::new(LIFECYCLE));
}

#[test]
fn stress_silent_keys_change_nothing_that_a_service_sees() {
    let docker = agrees(&Case::new(SILENT));
    for ((who, fact), value) in docker.iter().filter(|((who, _), _)| who != "(host)") {
        let usual = &docker[&("plain".into(), fact.clone())];
        assert!(value == usual || fact == "arguments", "{fact} of {who} is {value}, not {usual}");
    }
}
