//! What the daemon needs to give each RUN a network of its own. The scripts do the rest.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;

use forkspec_host::Progress;
use forkspec_model::Result;
use forkspec_toolbox::parts::pasta;
use forkspec_toolbox::{Enclosure, Toolbox, network};
use regex::Regex;

/// A step is on the host's network if it mounts something here, or if this is its cgroup's parent.
pub const HOST_MARK: &str = "/dev/host-network";
/// What `host-gateway` stands for. It leads to the host only in a step that has a name for it.
pub const HOST_GATEWAY: &str = "172.30.255.1";

pub fn equip(daemon: Enclosure, toolbox: &Toolbox, progress: Progress) -> Result<Enclosure> {
    let proxies = network::proxies().into_iter();
    let proxies = proxies.filter(|(name, _)| !name.eq_ignore_ascii_case("no_proxy"));
    let mut urls: Vec<_> = proxies.map(|(_, url)| url.display().to_string()).collect();
    let mirror = fs::read_to_string(toolbox.debian().join("etc/apt/sources.list"));
    let apt = network::apt_network() + &mirror.unwrap_or_default();
    urls.extend(apt.split(['"', ' ']).filter(|word| word.contains("://")).map(String::from));
    let servers = on_loopback(&urls, &fs::read_to_string("/etc/hosts").unwrap_or_default());
    Ok(daemon
        .bind(&pasta::part().ensure(toolbox, progress)?, "/run/pasta")
        .file("/run/network", include_str!("scripts/network.sh"))
        .file("/run/relay", include_str!("scripts/relay.pl"))
        .env("HOST_MARK", HOST_MARK)
        .env("HOST_GATEWAY", HOST_GATEWAY)
        .env("LOOPBACK_SERVERS", Vec::from_iter(servers).join(" ")))
}

/// The host and port of each URL that leads to this machine's loopback, with `hosts` as its file.
fn on_loopback(urls: &[String], hosts: &str) -> BTreeSet<String> {
    let is_address =
        |text: &str| text.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let is_name = |name: &str| {
        let mut lines = hosts.lines().chain(["127.0.0.1 localhost"]).map(str::split_whitespace);
        lines.any(|mut words| {
            words.next().is_some_and(is_address) && words.any(|it| it.eq_ignore_ascii_case(name))
        })
    };
    let parts = r"^(?:(\w+)://)?(?:[^/]*@)?(\[[\w:]+\]|[\w.-]+)(?::(\d+))?";
    let parts = Regex::new(parts).expect("it is valid");
    let server = |url: &String| {
        let found = parts.captures(url)?;
        let [scheme, host, port] = [1, 2, 3].map(|at| found.get(at).map(|it| it.as_str()));
        let port = port.unwrap_or(if scheme == Some("https") { "443" } else { "80" });
        host.filter(|it| is_address(it) || is_name(it)).map(|host| format!("{host}:{port}"))
    };
    urls.iter().filter_map(server).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_servers_on_the_loopback_are_relayed() {
        let urls = "http://me:p@ss@127.0.1.1:3128/ localhost:8080 socks5://[::1]:1080 https://cache/debian \
            http://proxy.test:3128 http://localhost@far.test:1 http://192.0.2.1";
        let urls: Vec<_> = urls.split(' ').map(String::from).collect();
        let found = on_loopback(&urls, "127.0.0.2 vm cache\n192.0.2.9 proxy.test");
        assert_eq!(
            Vec::from_iter(found),
            ["127.0.1.1:3128", "[::1]:1080", "cache:443", "localhost:8080"]
        );
    }
}
