//! Tells from a service's ports how far it has come. It only reads the kernel's table of listeners:
//! a connection that says nothing ends some servers, and counts against the caller in others.

use std::time::{Duration, Instant};

use super::blueprint::BuiltService;

/// Those of Delve, Java, debugpy, Xdebug, Node.js and LiveReload. They open early, or never.
const DEBUGGERS: [u16; 7] = [2345, 5005, 5678, 9003, 9229, 9230, 35729];
/// With some ports open, a service that is idle for this long will open no more.
const SETTLED: Duration = Duration::from_secs(1);
/// The same for one that is never idle.
const SETTLED_IF_BUSY: Duration = Duration::from_secs(30);

/// Where the ports come from, which decides how long an idle service is given to open one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    /// The suite names them.
    Required,
    /// A compose file lists them.
    Listed,
    /// The image exposes them, and the service runs the image's own command.
    Exposed,
    /// The image exposes them, but the service may be a worker or a job.
    ExposedForAnother,
}

pub struct PortWatch {
    pub claim: Claim,
    pub wanted: Vec<u16>,
    open: Vec<u16>,
    first_open: Option<Duration>,
    elapsed: Duration,
    idle: Duration,
}

impl PortWatch {
    pub fn of(service: &BuiltService) -> Self {
        let listed = &service.definition.ports;
        if !listed.is_empty() && !service.definition.lifecycle.optional_ports {
            return Self::new(Claim::Required, listed.clone());
        }
        let exposed =
            if service.runs_images_command { Claim::Exposed } else { Claim::ExposedForAnother };
        let serving = |ports: &[u16]| Vec::from_iter(ports.iter().copied().filter(is_serving));
        match (serving(listed), serving(&service.exposed_ports)) {
            (own, _) if !own.is_empty() => Self::new(Claim::Listed, own),
            // A debugger's port may also be a server's, as 5678 is n8n's.
            (_, images) if images.is_empty() => {
                Self::new(exposed, [&listed[..], &service.exposed_ports].concat())
            }
            (_, images) => Self::new(exposed, images),
        }
    }

    fn new(claim: Claim, wanted: Vec<u16>) -> Self {
        let (open, first_open, elapsed, idle) = Default::default();
        Self { claim, wanted, open, first_open, elapsed, idle }
    }

    /// `open` are the ports at which other services can reach it.
    pub fn update(&mut self, open: Vec<u16>, elapsed: Duration, idle: Duration) {
        (self.open, self.elapsed, self.idle) = (open, elapsed, idle);
        self.first_open = self.is_any_open().then(|| self.first_open.unwrap_or(elapsed));
    }

    pub fn is_open(&self, port: u16) -> bool {
        self.open.contains(&port)
    }

    pub fn first_closed(&self) -> Option<u16> {
        self.wanted.iter().copied().find(|port| !self.open.contains(port))
    }

    pub fn is_any_open(&self) -> bool {
        self.wanted.iter().any(|port| self.open.contains(port))
    }

    /// Whether it listens, and is not about to open more ports.
    pub fn has_settled(&self) -> bool {
        let Some(since) = self.first_open else { return false };
        self.first_closed().is_none()
            || self.idle >= SETTLED
            || self.elapsed - since >= SETTLED_IF_BUSY
    }

    /// Whether it is time to go on with no port open.
    pub fn is_hopeless(&self, is_healthy: bool, limit: Duration) -> bool {
        let seconds = Duration::from_secs;
        let (idle, elapsed) = match self.claim {
            _ if self.wanted.is_empty() => return true,
            Claim::Required => return false,
            Claim::Listed if is_healthy => (seconds(10), limit),
            Claim::Listed => (seconds(60), Duration::MAX),
            Claim::Exposed if !self.has_other() => (seconds(10), limit),
            Claim::Exposed => (seconds(2), limit),
            Claim::ExposedForAnother => (seconds(2), seconds(30).min(limit)),
        };
        self.idle >= idle || self.elapsed >= elapsed
    }

    pub fn has_other(&self) -> bool {
        self.open.iter().any(is_serving)
    }
}

pub fn is_serving(port: &u16) -> bool {
    !DEBUGGERS.contains(port)
}

/// For how long a service has had next to nothing to do. Its threads' states tell that under any
/// load, which its share of a processor would not.
pub struct Idleness {
    since: Instant,
    sampled: Instant,
    /// Rises faster than it falls, so that a worker which only polls stays idle.
    pressure: u8,
}

impl Idleness {
    const SAMPLE_INTERVAL: Duration = Duration::from_millis(40);
    /// After a longer time, as a slow check takes, one sample has to stand for it all.
    const GAP: Duration = Duration::from_secs(1);

    pub fn start() -> Self {
        Self { since: Instant::now(), sampled: Instant::now(), pressure: 0 }
    }

    pub fn measure(&mut self, is_busy: impl FnOnce() -> bool) -> Duration {
        if self.sampled.elapsed() >= Self::SAMPLE_INTERVAL {
            let rise = if self.sampled.elapsed() >= Self::GAP { 12 } else { 4 };
            self.sampled = Instant::now();
            self.pressure = if is_busy() {
                (self.pressure + rise).min(12)
            } else {
                self.pressure.saturating_sub(1)
            };
            if self.pressure > 8 {
                self.since = Instant::now();
            }
        }
        self.since.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(120);

    fn seen(claim: Claim, open: &[u16], elapsed: u64, idle: u64) -> PortWatch {
        let mut watch = PortWatch::new(claim, vec![80, 443]);
        watch.update(open.into(), Duration::ZERO, Duration::ZERO);
        watch.update(open.into(), Duration::from_secs(elapsed), Duration::from_secs(idle));
        watch
    }

    #[test]
    fn some_ports_are_enough_once_the_service_is_idle_or_has_had_its_time() {
        let has_settled =
            |open, elapsed, idle| seen(Claim::Listed, open, elapsed, idle).has_settled();
        assert!(has_settled(&[80, 443], 0, 0));
        assert!(!has_settled(&[443], 29, 0) && has_settled(&[443], 30, 0));
        assert!(has_settled(&[443], 1, 1));
        assert!(!has_settled(&[8080], 60, 60));
    }

    #[test]
    fn the_time_of_a_slow_check_is_not_idle_if_the_service_is_busy_after_it() {
        let (ago, time) = (Instant::now() - Idleness::GAP * 20, Idleness::GAP * 20);
        let measure =
            |is_busy| Idleness { since: ago, sampled: ago, pressure: 0 }.measure(|| is_busy);
        assert!(measure(true) < time && measure(false) >= time);
    }

    #[test]
    fn only_a_port_that_the_suite_names_is_awaited_for_good() {
        let is_hopeless =
            |claim, open, elapsed, idle| seen(claim, open, elapsed, idle).is_hopeless(false, LIMIT);
        assert!(!is_hopeless(Claim::Required, &[], 120, 120));
        assert!(
            !is_hopeless(Claim::Listed, &[], 120, 59) && is_hopeless(Claim::Listed, &[], 60, 60)
        );
        assert!(!is_hopeless(Claim::Exposed, &[9229], 119, 9));
        assert!(
            is_hopeless(Claim::Exposed, &[], 10, 10) && is_hopeless(Claim::Exposed, &[1], 2, 2)
        );
        assert!(is_hopeless(Claim::ExposedForAnother, &[], 30, 0));
    }
}
