//! Finds the database servers of a service among its processes, whatever its image is called.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Instant;

use forkspec_model::ProblemKind;
use forkspec_model::changes::StoreKind;
use forkspec_observe::coverage::processes;
use forkspec_observe::coverage::root::Root;
use forkspec_sandbox::{Container, Finished, Process};

use crate::limits::time_left;

/// A process's name, which the kernel cuts at 15 bytes, or a word of its command.
const PROGRAMS: [(&str, StoreKind, &str); 11] = [
    ("postgres postmaster", StoreKind::Postgres, "Postgres"),
    ("mysqld mariadbd", StoreKind::Mysql, "MySQL"),
    ("redis-server valkey-server keydb-server dragonfly", StoreKind::Redis, "Redis"),
    ("mongod", StoreKind::Other, "MongoDB"),
    ("memcached", StoreKind::Other, "Memcached"),
    ("etcd", StoreKind::Other, "etcd"),
    ("clickhouse clickhouse-serv", StoreKind::Other, "ClickHouse"),
    ("cockroach", StoreKind::Other, "CockroachDB"),
    ("sqlservr", StoreKind::Other, "SQL Server"),
    ("org.apache.cassandra.service.CassandraDaemon", StoreKind::Other, "Cassandra"),
    (
        "org.elasticsearch.bootstrap.Elasticsearch org.opensearch.bootstrap.OpenSearch",
        StoreKind::Other,
        "Elasticsearch",
    ),
];

pub struct Server<'a> {
    pub kind: StoreKind,
    pub product: &'static str,
    pub container: &'a Container,
    /// How its service was started.
    pub service: &'a Process,
    /// Its TCP listeners, as its own container reaches them, by port.
    pub addresses: Vec<SocketAddr>,
    pub unix_sockets: Vec<String>,
    program: String,
    /// As `uid:gid`.
    pub user: String,
}

/// Only the processes that listen count, which leaves out a server's workers.
pub fn find<'a>(container: &'a Container, service: &'a Process) -> Vec<Server<'a>> {
    let Ok(root) = Root::at(&container.root()) else { return Vec::new() };
    let server = |process: &processes::Process| {
        let name = process.read("comm");
        let command = if name == "java\n" { process.read("cmdline") } else { name };
        let is_run = |word| command.split(['\n', '\0', '/']).any(|part| part == word);
        let &(_, kind, product) = PROGRAMS.iter().find(|it| it.0.split(' ').any(is_run))?;
        let (addresses, unix_sockets) = listeners(container, process);
        let status = process.read("status");
        let id = |label| status.lines().find_map(|it| it.strip_prefix(label)?.split('\t').nth(1));
        let (program, user) = (process.path()?, format!("{}:{}", id("Uid:")?, id("Gid:")?));
        (addresses.len() + unix_sockets.len() > 0).then_some(Server {
            kind,
            product,
            container,
            service,
            addresses,
            unix_sockets,
            program,
            user,
        })
    };
    let mut servers = Vec::from_iter(processes::live(&root).iter().filter_map(server));
    servers.sort_by_key(|it| (it.kind, it.port(), it.unix_sockets.clone()));
    servers.dedup_by_key(|it| (it.kind, it.port(), it.unix_sockets.clone()));
    servers
}

fn listeners(
    container: &Container,
    process: &processes::Process,
) -> (Vec<SocketAddr>, Vec<String>) {
    let (held, mut ports, mut paths) = (process.sockets(), Vec::new(), Vec::new());
    let is_held = |inode: &str| held.iter().any(|it| it == inode);
    for line in ["net/tcp", "net/tcp6", "net/unix"].map(|it| process.read(it)).concat().lines() {
        match Vec::from_iter(line.split_whitespace())[..] {
            [_, local, _, "0A", _, _, _, _, _, inode, ..] if is_held(inode) => {
                ports.extend(
                    local.rsplit(':').next().and_then(|it| u16::from_str_radix(it, 16).ok()),
                );
            }
            [_, _, _, "00010000", _, _, inode, path] if is_held(inode) => paths.push(path.into()),
            _ => {}
        }
    }
    let mut addresses = container.listeners();
    addresses.retain(|address| ports.contains(&address.port()));
    for address in addresses.iter_mut().filter(|address| address.ip().is_unspecified()) {
        let is_old = address.is_ipv4();
        address.set_ip(if is_old {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    addresses.sort_by_key(|address| (address.port(), address.is_ipv6()));
    addresses.dedup_by_key(|address| address.port());
    paths.sort();
    (addresses, paths)
}

impl Server<'_> {
    pub fn port(&self) -> Option<u16> {
        self.addresses.first().map(SocketAddr::port)
    }

    /// A file of its container.
    pub fn read(&self, path: &str) -> Option<String> {
        let path = Path::new(self.service.workdir.as_deref().unwrap_or("/")).join(path);
        String::from_utf8(Root::at(&self.container.root()).ok()?.read(&path)?).ok()
    }

    /// Runs the first of the `clients` that is beside the server or on the service's `PATH`.
    pub fn run_client(
        &self,
        clients: &[&str],
        mut process: Process,
        script: &str,
        deadline: Instant,
    ) -> Result<Finished, String> {
        let (mut path, arguments) =
            (self.service.env.get("PATH").cloned(), process.command.clone());
        if let Some((folder, _)) = self.program.rsplit_once('/') {
            path = Some(format!("{folder}:{folder}/../bin:{}", path.unwrap_or_default()));
        }
        let libraries = self.service.env.get_key_value("LD_LIBRARY_PATH");
        process.env.extend(libraries.map(|(name, value)| (name.clone(), value.clone())));
        process.env.extend(path.map(|path| ("PATH".into(), path)));
        for client in clients {
            process.command = [client.to_string()].into_iter().chain(arguments.clone()).collect();
            let limit = Some(time_left(deadline)?);
            match self.container.agent.exec(process.clone(), Some(script.into()), limit) {
                Err(problem) if problem.kind == ProblemKind::MissingProgram => {}
                Err(problem) => return Err(problem.message),
                Ok(finished) => return Ok(finished),
            }
        }
        Err(format!("its image has no {}, which forkspec reads it with", clients.join(" or ")))
    }
}
