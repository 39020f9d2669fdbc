//! Freezes a fork, or a part of it, at a moment when a snapshot would lose nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_model::{Context, Problem, Result};

use super::Fork;
use crate::container::Container;
use crate::kernel_state::{
    Crossings, MappedLock, OpenHandles, Survey, find_mapped_locks, obstacles,
};
use crate::network::tcp::{self, TcpSocket};
use crate::system::parallel;

/// How long to look for a moment at which no connection is half made or half gone.
const PATIENCE: Duration = Duration::from_secs(15);
/// Frozen processes send nothing new, but the kernel goes on with a transfer for about this long.
const SETTLING: Duration = Duration::from_millis(20);
const BULK_BYTES: u32 = 16 << 10;
pub(super) const UNREADABLE: &str = "could not see what a container has open";

/// What a container of a frozen fork has.
pub(super) struct FrozenContainer {
    pub tcp: Vec<TcpSocket>,
    pub handles: OpenHandles,
    pub locks: Vec<MappedLock>,
}

pub(super) type Frozen = (Vec<FrozenContainer>, Crossings);

pub(super) struct Freezer<'a> {
    fork: &'a Fork,
    containers: &'a [Arc<Container>],
    /// When it gives up, if they are only a part of the fork.
    deadline: Option<Instant>,
}

impl<'a> Freezer<'a> {
    pub fn for_all(fork: &'a Fork, containers: &'a [Arc<Container>]) -> Self {
        Self { fork, containers, deadline: None }
    }

    /// It also waits until they have no connection to the rest.
    pub fn for_part(fork: &'a Fork, containers: &'a [Arc<Container>], patience: Duration) -> Self {
        Self { fork, containers, deadline: Some(Instant::now() + patience) }
    }

    pub fn thaw_all(&self) -> Result<()> {
        self.thaw_where(|_| true)
    }

    pub fn freeze_when_quiet(&self) -> Result<Frozen> {
        let (start, containers, mut tries) = (Instant::now(), self.containers, 0);
        containers.iter().try_for_each(|container| container.agent.hang_up())?;
        loop {
            let tcp = self.freeze_between_connections()?;
            // A service that has just ended takes its agent with it.
            if start.elapsed() < PATIENCE
                && containers.iter().any(|it| it.agent.lifecycle.is_ending())
            {
                self.thaw(0, |_| true)?;
                std::thread::sleep(SETTLING);
                containers.iter().try_for_each(|container| container.agent.hang_up())?;
                continue;
            }
            let (handles, mut passing): (Vec<_>, Vec<_>) = parallel(containers, |container| {
                let handles = OpenHandles::of(&container.cgroup).context(UNREADABLE)?;
                obstacles::passing(&handles).context(UNREADABLE).map(|passing| (handles, passing))
            })?
            .into_iter()
            .unzip();
            let survey = Survey::of(&handles).context(UNREADABLE)?;
            for (place, passing) in passing.iter_mut().enumerate() {
                let reasons = survey.obstacles(place).context(UNREADABLE)?;
                passing.extend(reasons.into_iter().map(obstacles::Obstacle::unread));
            }
            let waited = start.elapsed();
            let is_overdue = |each: &obstacles::Obstacle| each.patience <= waited;
            let is_hopeless =
                passing.iter().flatten().any(|each| each.reason.is_some() && is_overdue(each));
            if is_hopeless || passing.iter().flatten().all(is_overdue) {
                let mut locks = Vec::new();
                for ((container, own), passing) in containers.iter().zip(&handles).zip(passing) {
                    let (found, mut reasons) =
                        find_mapped_locks(own, &handles).context(UNREADABLE)?;
                    reasons.extend(obstacles::lasting(own).context(UNREADABLE)?);
                    reasons.extend(passing.into_iter().filter_map(|obstacle| obstacle.reason));
                    refuse(container, reasons)?;
                    locks.push(found);
                }
                let crossings = survey.capture().context(UNREADABLE)?;
                let frozen = |((tcp, handles), locks)| FrozenContainer { tcp, handles, locks };
                return Ok((
                    tcp.into_iter().zip(handles).zip(locks).map(frozen).collect(),
                    crossings,
                ));
            }
            tries += 1;
            self.thaw(tries, |place| !passing[place].is_empty())?;
            // For varying times, or a process that works in cycles may stop at one point each time.
            std::thread::sleep(Duration::from_millis(1 << (tries % 7)));
        }
    }

    fn freeze_between_connections(&self) -> Result<Vec<Vec<TcpSocket>>> {
        let (start, mut tries) = (Instant::now(), 0);
        loop {
            Container::freeze(self.containers).context("could not freeze the fork")?;
            let mut tcp = self.tcp_sockets();
            if tcp.iter().flatten().any(|socket| socket.unsent > BULK_BYTES) {
                std::thread::sleep(SETTLING);
                tcp = self.tcp_sockets();
            }
            let leaving = tcp.iter().flatten().any(TcpSocket::is_leaving);
            let is_open = |socket: &TcpSocket| socket.is_arriving() || self.leads_to_rest(socket);
            if !leaving && !tcp.iter().flatten().any(is_open) {
                return Ok(tcp);
            }
            if start.elapsed() > PATIENCE {
                return Err(self.never_quiet(&tcp));
            }
            tries += 1;
            let is_awaited = |socket: &TcpSocket| is_open(socket) || (leaving && socket.unread > 0);
            self.thaw(tries, |place| tcp[place].iter().any(is_awaited))?;
            // Ever longer, since on a loaded machine they may not get a turn at once.
            std::thread::sleep(Duration::from_millis(1 << tries.min(8)));
        }
    }

    /// Only those that have to make progress, so that the rest start nothing new. Now and then all
    /// of them, since one may be waiting for another.
    fn thaw(&self, tries: u32, must_run: impl Fn(usize) -> bool) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Problem::new("they are busy, or connected to others"));
        }
        self.thaw_where(|place| tries.is_multiple_of(8) || must_run(place))
    }

    fn thaw_where(&self, must_run: impl Fn(usize) -> bool) -> Result<()> {
        let mut chosen = self.containers.iter().enumerate().filter(|(place, _)| must_run(*place));
        let thawed = chosen.try_for_each(|(_, container)| container.thaw());
        thawed.context("could not thaw a container")
    }

    fn leads_to_rest(&self, socket: &TcpSocket) -> bool {
        let is_own = |peer| self.containers.iter().any(|container| container.has_address(peer));
        self.deadline.is_some() && socket.peer().is_some_and(|peer| !is_own(peer))
    }

    /// Those that lead across a cut are left out: they would never settle. So are those that lead
    /// out of the fork, which are about to be broken.
    fn tcp_sockets(&self) -> Vec<Vec<TcpSocket>> {
        let topology = self.fork.topology.lock().unwrap();
        let list = |container: &Arc<Container>| {
            let mut all = tcp::list(container.pid());
            all.retain(|socket| !topology.is_cut(container.info.network_place, socket.remote.ip()));
            all.retain(|socket| !socket.leads_outside());
            all
        };
        self.containers.iter().map(list).collect()
    }

    fn never_quiet(&self, tcp: &[Vec<TcpSocket>]) -> Problem {
        let mut problem =
            Problem::new("the environment can't be snapshotted without losing a connection");
        for (container, sockets) in self.containers.iter().zip(tcp) {
            let name = container.name();
            if let Some(socket) = sockets.iter().find(|socket| socket.is_arriving()) {
                let port = socket.local.port();
                problem = problem
                    .detail(format!("service {name:?} doesn't accept what waits on port {port}"));
            }
            if sockets.iter().any(TcpSocket::is_leaving) {
                problem = problem.detail(format!(
                    "service {name:?} closed a connection whose peer doesn't read"
                ));
            }
        }
        problem
    }
}

fn refuse(container: &Container, mut reasons: Vec<String>) -> Result<()> {
    reasons.dedup();
    let mut reasons = reasons.into_iter();
    let Some(first) = reasons.next() else { return Ok(()) };
    Err(container.info.failed("snapshotted", reasons.fold(Problem::new(first), Problem::detail)))
}
