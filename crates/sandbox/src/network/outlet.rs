//! Where connections to the allowed hosts end: in sockets of the runner's, in the bridge's
//! namespace. No packet leaves the fork, and a snapshot can't hold these connections.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::NetNamespace;

/// How long the thread that accepts may outlast its fork.
const LOOK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct Outlet {
    /// The hosts that were connected to, since somebody last took them from here.
    pub used: Arc<Mutex<BTreeSet<String>>>,
    listeners: Arc<Vec<TcpListener>>,
    /// Whoever holds the lock is alone in accepting.
    open: Mutex<Vec<Weak<TcpStream>>>,
}

/// Nothing is accepted while it lasts.
pub struct PausedOutlet<'a> {
    listeners: &'a [TcpListener],
    open: MutexGuard<'a, Vec<Weak<TcpStream>>>,
}

impl Outlet {
    pub(super) fn listen(bridge: &NetNamespace, ports: &[u16]) -> io::Result<Self> {
        let listen = |&port: &u16| {
            let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        let listeners = bridge.visit(|| ports.iter().map(listen).collect::<io::Result<_>>())?;
        Ok(Self { used: Arc::default(), listeners: Arc::new(listeners), open: Mutex::default() })
    }

    /// Hands each connection to `take`, during which no snapshot begins.
    pub fn serve(self: &Arc<Self>, take: impl Fn(Arc<TcpStream>) + Send + 'static) {
        let (outlet, listeners) = (Arc::downgrade(self), self.listeners.clone());
        std::thread::spawn(move || {
            loop {
                let waiting = listeners.iter().map(|it| PollFd::new(it, PollFlags::IN));
                let ready = poll(&mut Vec::from_iter(waiting), Some(&LOOK_INTERVAL));
                let Some(outlet) = outlet.upgrade() else { return };
                let (mut paused, mut is_stuck) = (outlet.pause(), ready.is_ok_and(|it| it > 0));
                paused.open.retain(|stream| stream.strong_count() > 0);
                for (stream, _) in listeners.iter().filter_map(|it| it.accept().ok()) {
                    let stream = Arc::new(stream);
                    paused.open.push(Arc::downgrade(&stream));
                    take(stream);
                    is_stuck = false;
                }
                drop(paused);
                // Out of descriptors, for now.
                if is_stuck {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
        });
    }

    pub fn pause(&self) -> PausedOutlet<'_> {
        PausedOutlet { listeners: &self.listeners, open: self.open.lock().unwrap() }
    }
}

impl PausedOutlet<'_> {
    /// Called on a frozen fork, so that it and each of its copies find the same connections broken.
    pub fn reset_all(&mut self) {
        self.open.drain(..).filter_map(|it| it.upgrade()).for_each(|stream| reset(&stream));
        for listener in self.listeners {
            while let Ok((stream, _)) = listener.accept() {
                reset(&stream);
            }
        }
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.pause().reset_all();
    }
}

/// Breaks a connection at once, whoever waits on it. An orderly end could pass for a whole answer.
pub fn reset(stream: &TcpStream) {
    if rustix::net::connect_unspec(stream).is_err() {
        let _ = stream.shutdown(Shutdown::Both);
    }
}
