//! The environment's names and ports as a command on the host has them, and its trust in the CA.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use forkspec_host::Caller;
use forkspec_host::settings::{PROXIES, Setting};
use forkspec_model::{Context, Result, problem};
use forkspec_sandbox::host_command::{Destination, View, stand_in};
use forkspec_sandbox::{Answer, Zone, dns, specificity};

use crate::fork::{Blueprint, Stack, TRUST_VARIABLES};
use crate::suite::harness;

/// Debian's, Red Hat's and SUSE's.
const BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];

pub struct Addresses {
    /// Names and wildcards, by the numbers of the addresses that stand for them.
    pub names: Vec<String>,
    pub ports: Vec<u16>,
    /// Only a wildcard needs DNS. Without one, the host's resolver is left as it is.
    dns: Option<UdpSocket>,
    /// The CA's, if any name has TLS.
    certificate: Option<String>,
    turn: AtomicUsize,
}

/// What a command is given.
pub struct Surroundings {
    pub view: View,
    pub variables: Vec<(String, String)>,
}

impl Addresses {
    pub fn of(blueprint: &Blueprint) -> Result<Self> {
        let Blueprint { environment, certificate, .. } = blueprint;
        let mut names = blueprint.zone()?.names;
        // The host reaches the allowed hosts by itself.
        names.retain(|name, answer| {
            !matches!(answer, Answer::Outside(_)) && name != harness::NAME && name != "*.localhost"
        });
        let listen = || {
            let [.., high, low] = RandomState::new().hash_one(()).to_be_bytes();
            let socket = dns::listen(Ipv4Addr::new(127, 76, high, low))?;
            socket.set_read_timeout(Some(Duration::from_millis(50))).map(|()| socket)
        };
        let dns = names.keys().any(|name| name.starts_with('*')).then(listen).transpose();
        let has_routes = environment.services.iter().any(|service| !service.routes.is_empty());
        let mut ports = Vec::from_iter(environment.bindings()?.iter().map(|it| it.port));
        ports.dedup();
        Ok(Self {
            names: names.into_keys().collect(),
            ports,
            dns: dns
                .context("could not answer for the environment's wildcard names on loopback")?,
            certificate: (has_routes || !environment.fakes.is_empty()).then(|| certificate.clone()),
            turn: 0.into(),
        })
    }

    pub fn name(&self, destination: Destination) -> &str {
        match destination {
            Destination::Localhost => "localhost",
            Destination::Name(number) => self.names.get(usize::from(number)).map_or("", |it| it),
        }
    }

    /// Where the fork's own tests would connect.
    pub fn inside(&self, destination: Destination, port: u16, fork: &Stack) -> Result<SocketAddr> {
        if let Destination::Localhost = destination {
            return Ok((Ipv4Addr::LOCALHOST, port).into());
        }
        let name = self.name(destination);
        match fork.blueprint().zone()?.names.get(name) {
            Some(Answer::Addresses(all)) if !all.is_empty() => {
                Ok((all[self.turn.fetch_add(1, Ordering::Relaxed) % all.len()], port).into())
            }
            _ => Err(problem!("{name} has no address")),
        }
    }

    /// Any other name is refused, so that the host's own server is asked next.
    pub fn answer_dns(&self, is_over: impl Fn() -> bool) {
        let Some(socket) = &self.dns else { return };
        let names = self
            .stand_ins()
            .map(|(address, name)| (name.clone(), Answer::Addresses(vec![address.into()])));
        let zone = Zone { names: names.collect(), search: Vec::new(), has_next_server: true };
        let (mut resolver, mut query) = (dns::Resolver::new(zone), [0; 1500]);
        while !is_over() {
            if let Ok((length, from)) = socket.recv_from(&mut query)
                && let Some(answer) = resolver.answer(&query[..length])
            {
                let _ = socket.send_to(&answer, from);
            }
        }
    }

    pub fn introduce(&self, to: &mut Surroundings) -> Result<()> {
        to.replace("/etc/hosts", |own| self.hosts_file(own))?;
        let first = if self.dns.is_some() { "files dns" } else { "files" };
        to.replace("/etc/nsswitch.conf", |own| {
            let lines = own.lines().map(|line| match line.strip_prefix("hosts:") {
                Some(rest) => format!("hosts: {first}{rest}\n"),
                None => format!("{line}\n"),
            });
            lines.collect()
        })?;
        if let Some(Ok(address)) = self.dns.as_ref().map(UdpSocket::local_addr) {
            to.replace("/etc/resolv.conf", |own| format!("nameserver {}\n{own}", address.ip()))?;
        }
        self.bypass_proxies(to);
        self.certificate.as_ref().map_or(Ok(()), |certificate| trust(certificate, to))
    }

    fn stand_ins(&self) -> impl Iterator<Item = (Ipv4Addr, &String)> {
        (0..).map(stand_in).zip(&self.names)
    }

    /// The host's own lines lose these names, or a look-up would give both addresses.
    fn hosts_file(&self, own: &str) -> String {
        let exact = self.stand_ins().filter(|(_, name)| !name.starts_with('*'));
        let mut lines: String =
            exact.map(|(address, name)| format!("{address} {name}\n")).collect();
        for line in own.lines().filter_map(|line| line.split('#').next()) {
            let is_ours = |word: &&str| self.names.iter().any(|it| specificity(it, word).is_some());
            let words = Vec::from_iter(line.split_whitespace().filter(|word| !is_ours(word)));
            lines.extend((words.len() > 1).then(|| words.join(" ") + "\n"));
        }
        lines
    }

    fn bypass_proxies(&self, to: &mut Surroundings) {
        let spellings = |name: Setting| [name.0.to_owned(), name.0.to_uppercase()];
        let value = |name| spellings(name).iter().find_map(|it| Setting(it).text());
        let [http, https, _, exceptions] = PROXIES;
        if value(http).or(value(https)).is_some() && value(exceptions).as_deref() != Some("*") {
            let own = self.names.iter().map(|name| name.trim_start_matches('*').to_owned());
            let all =
                value(exceptions).into_iter().chain(["localhost,127.0.0.1".into()]).chain(own);
            let all = Vec::from_iter(all).join(",");
            to.variables.extend(spellings(exceptions).map(|name| (name, all.clone())));
        }
    }
}

impl Surroundings {
    /// Gives the file's path as the command sees it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<String> {
        let file = self.view.folder.join(name);
        fs::write(&file, content).path_context("could not write", &file)?;
        Ok(format!("{}/{name}", View::FOLDER))
    }

    /// Puts `value` after what the caller has in a variable.
    pub fn append(&mut self, name: &str, separator: &str, value: &str) {
        let all =
            Setting(name).text().map_or(value.into(), |own| format!("{own}{separator}{value}"));
        self.variables.push((name.into(), all));
    }

    /// A file that the host lacks stays missing.
    fn replace(&mut self, path: &str, change: impl FnOnce(&str) -> String) -> Result<()> {
        let Some(own) = read(path.as_ref()) else { return Ok(()) };
        let name = path.replace('/', "-");
        self.write(&name, change(&own))?;
        self.view.replaced.push((path.into(), self.view.folder.join(name)));
        Ok(())
    }
}

/// Each file of certificates that the caller's programs would use gets the CA too.
fn trust(certificate: &str, to: &mut Surroundings) -> Result<()> {
    let with_ours = |others: &str| format!("{others}\n{certificate}");
    let system = BUNDLES.into_iter().find(|path| Path::new(path).exists());
    for (name, _) in TRUST_VARIABLES {
        let named = Setting(name).get().map(PathBuf::from);
        // Node.js adds these to its own, and takes long over a whole bundle.
        let others = named.or(system.filter(|_| name != "NODE_EXTRA_CA_CERTS").map(Into::into));
        let others = others.and_then(|path| read(&path)).unwrap_or_default();
        let path = to.write(&format!("{}.pem", name.to_lowercase()), with_ours(&others))?;
        to.variables.push((name.into(), path));
    }
    let own = to.write("ca.pem", certificate)?;
    to.variables.push(("FORKSPEC_CA".into(), own));
    system.map_or(Ok(()), |path| to.replace(path, with_ours))
}

/// As the caller, whose variable may name any file.
fn read(path: &Path) -> Option<String> {
    Caller::find().act(|| fs::read(path)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
}
