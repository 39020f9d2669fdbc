//! Snapshots of a whole fork. An idle fork would survive these steps in
//! any order. A busy one survives only this order: see docs/forks.md.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use forkspec_model::{Context, Logged, Problem, Result};
use serde::{Deserialize, Serialize};

use crate::container::{Container, Member};
use crate::criu::{Criu, reservations};
use crate::fork::Fork;
use crate::memory;
use crate::namespace::Namespace;
use crate::network::{Layout, block_loopback};
use crate::parallel::parallel;
use crate::restore::Sharing;
use crate::sandbox::Sandbox;
use crate::sockets::{self, Socket};
use crate::storage::Storage;

/// How long to look for a moment at which no connection is half made or half gone.
const QUIET_PATIENCE: Duration = Duration::from_secs(15);
/// How often an unread datagram is worth another look. UDP is allowed to lose it.
const DATAGRAM_TRIES: u32 = 3;
/// Frozen processes send nothing new, but the kernel goes on with a transfer for about this long.
const SETTLING: Duration = Duration::from_millis(20);
const BULK_BYTES: u32 = 16 << 10;

/// Memory images and disks, with a manifest of the containers. A restore follows the manifest,
/// never the environment's definition.
pub struct Snapshot {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) storage: Storage,
    pub(crate) manifest: Vec<Entry>,
    pub(crate) layout: Layout,
    pub(crate) made: SystemTime,
    pub(crate) sharing: Sharing,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub member: Member,
    /// Whether it has connections to itself, which the bridge can't hold back.
    talks_to_itself: bool,
}

impl Fork {
    /// The fork goes on afterwards, unless this fails. Whoever connected to it from outside must
    /// have hung up.
    pub fn snapshot(&self, criu: &Criu) -> Result<Snapshot> {
        let expected = self.containers().iter().map(|each| memory::held_by(&each.cgroup)).sum();
        let storage = Storage::for_snapshot(&self.sandbox, expected)?;
        self.containers().iter().try_for_each(|container| container.agent.hang_up())?;
        let manifest = self.freeze_when_quiet()?;
        let (layout, made) = (self.layout.lock().unwrap().clone(), SystemTime::now());
        self.ground.bridge.set_up(false).context("could not stop the bridge")?;
        let dumps = parallel(self.containers().iter().zip(&manifest), |(container, entry)| {
            let dump = || {
                entry.block(&container.agent.namespace)?;
                let mut call = criu.dump(&self.sandbox, container, &storage)?;
                call.hold_at("post-dump")?;
                Ok(call)
            };
            dump().map_err(|problem| entry.failed("snapshotted", problem))
        })?;
        // All memory is dumped and nothing has run since, so the disks agree with it.
        storage.copy(&self.ground.storage)?;
        self.reconnect(&manifest)?;
        parallel(dumps.into_iter().zip(&manifest), |(call, entry)| {
            call.finish().map_err(|problem| entry.failed("snapshotted", problem))
        })?;
        for container in self.containers() {
            container.cgroup.set_frozen(false).context("could not thaw a container")?;
        }
        for entry in &manifest {
            reservations::mark(&storage.criu_folder(&entry.member.name))
                .or_log("a large reservation may fail to restore");
        }
        Ok(Snapshot {
            sandbox: self.sandbox.clone(),
            storage,
            manifest,
            layout,
            made,
            sharing: Sharing::default(),
        })
    }

    fn freeze_when_quiet(&self) -> Result<Vec<Entry>> {
        let start = Instant::now();
        let (containers, mut tries) = (self.containers(), 0);
        loop {
            self.freeze().context("could not freeze the fork")?;
            let mut tcp = self.sockets("tcp");
            if tcp.iter().flatten().any(|socket| socket.unsent > BULK_BYTES) {
                std::thread::sleep(SETTLING);
                tcp = self.sockets("tcp");
            }
            let udp = self.sockets("udp");
            let leaving = tcp.iter().flatten().any(Socket::is_leaving);
            // Only those that have to make progress are thawed, so the rest start nothing new.
            let must_run = |&(place, _): &(usize, &Arc<Container>)| {
                tcp[place]
                    .iter()
                    .any(|socket| socket.is_arriving() || (leaving && socket.unread > 0))
                    || (tries < DATAGRAM_TRIES && udp[place].iter().any(|socket| socket.unread > 0))
            };
            let busy: Vec<_> = containers.iter().enumerate().filter(must_run).collect();
            if busy.is_empty() && !leaving {
                let entry = |(container, sockets): (&Arc<Container>, &Vec<Socket>)| Entry {
                    member: container.member.clone(),
                    talks_to_itself: sockets.iter().any(Socket::is_internal),
                };
                return Ok(self.containers().iter().zip(&tcp).map(entry).collect());
            }
            if start.elapsed() > QUIET_PATIENCE {
                return Err(self.never_quiet(&tcp));
            }
            tries += 1;
            // Now and then all of them, since one may be waiting for another.
            let all = containers.iter().enumerate().collect();
            for (_, container) in if tries % 8 == 0 { all } else { busy } {
                container.cgroup.set_frozen(false).context("could not thaw a container")?;
            }
            // Ever longer, since on a loaded machine they may not get a turn at once.
            std::thread::sleep(Duration::from_millis(1 << tries.min(8)));
        }
    }

    fn freeze(&self) -> io::Result<()> {
        self.containers().iter().try_for_each(|container| container.cgroup.set_frozen(true))?;
        self.containers().iter().try_for_each(|container| container.cgroup.wait_until_frozen())
    }

    /// Those that lead across a cut are left out: they would never settle.
    fn sockets(&self, protocol: &str) -> Vec<Vec<Socket>> {
        let layout = self.layout.lock().unwrap();
        let list = |container: Arc<Container>| {
            let mut all = sockets::list(container.init.pid, protocol);
            all.retain(|socket| !layout.is_cut(container.member.place, socket.remote.ip()));
            all
        };
        self.containers().into_iter().map(list).collect()
    }

    fn never_quiet(&self, tcp: &[Vec<Socket>]) -> Problem {
        let mut problem =
            Problem::new("the environment can't be snapshotted without losing a connection");
        for (container, sockets) in self.containers().iter().zip(tcp) {
            let name = container.name();
            if let Some(socket) = sockets.iter().find(|socket| socket.is_arriving()) {
                let port = socket.local.port();
                problem = problem
                    .detail(format!("service {name:?} doesn't accept what waits on port {port}"));
            }
            if sockets.iter().any(Socket::is_leaving) {
                problem = problem.detail(format!(
                    "service {name:?} closed a connection whose peer doesn't read"
                ));
            }
        }
        problem
    }

    pub(crate) fn reconnect(&self, manifest: &[Entry]) -> Result<()> {
        self.ground.bridge.set_up(true).context("could not start the bridge")?;
        let blocked =
            self.containers().into_iter().zip(manifest).filter(|(_, entry)| entry.talks_to_itself);
        parallel(blocked, |(container, _)| {
            block_loopback(&container.agent.namespace, false).context("could not unblock loopback")
        })
        .map(drop)
    }
}

impl Snapshot {
    /// The size of its memory images, which is about what a fork of it takes.
    pub fn memory_bytes(&self) -> u64 {
        crate::space::taken_by(&self.storage.memory)
    }
}

impl Entry {
    pub fn block(&self, namespace: &Namespace) -> Result<()> {
        if !self.talks_to_itself {
            return Ok(());
        }
        block_loopback(namespace, true).context("could not block loopback")
    }

    pub fn failed(&self, verb: &str, problem: Problem) -> Problem {
        problem.within(format!("service {:?} can't be {verb}", self.member.name))
    }
}
