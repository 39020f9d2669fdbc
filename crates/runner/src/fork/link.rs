//! A connection to a fork's harness: jobs go in, and events and requests come out.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, UNIX_EPOCH};

use forkspec_cassette::CassetteRecorder;
use forkspec_model::event::Event;
use forkspec_model::wire::{FromHarness, Reply, ToHarness};
use forkspec_model::{Context, Logged, Problem, Result, problem};
use forkspec_secret::mask::{self, Place};

use super::requests;
use super::stack::Stack;
use crate::logs;
use crate::suite::harness;

const START_LIMIT: Duration = Duration::from_secs(120);
const HANG_UP_LIMIT: Duration = Duration::from_secs(20);

pub struct Link {
    stream: UnixStream,
    shared: Arc<Shared>,
    count: AtomicU32,
}

/// What a job hears: its events and its end, or why the harness can't be understood.
pub type Report = Result<FromHarness>;

struct Shared {
    writer: Mutex<UnixStream>,
    /// Gone once the harness has closed the connection.
    jobs: Mutex<Option<HashMap<u32, Sender<Report>>>>,
    stack: Weak<Stack>,
    origin: Mutex<Option<Duration>>,
}

impl Link {
    /// Waits for a harness that is still starting.
    pub fn connect(stack: &Arc<Stack>) -> Result<Self> {
        let agent = &stack.harness().agent;
        let start = Instant::now();
        let stream = loop {
            if let Ok(stream) = agent.connect(harness::NAME) {
                break stream;
            }
            let what = match agent.status()?.exit {
                Some(exit) => exit.to_string(),
                None if start.elapsed() > START_LIMIT => "did not start".into(),
                None => {
                    std::thread::sleep(Duration::from_millis(3));
                    continue;
                }
            };
            return Err(problem!("the suite's process {what}").detail(logs::last_output(agent)));
        };
        let copy = || stream.try_clone().context("could not connect to the harness");
        let shared = Arc::new(Shared {
            writer: Mutex::new(copy()?),
            jobs: Mutex::new(Some(HashMap::new())),
            stack: Arc::downgrade(stack),
            origin: Mutex::default(),
        });
        let (listener, reader) = (shared.clone(), copy()?);
        std::thread::spawn(move || listener.listen(reader));
        Ok(Self { stream, shared, count: AtomicU32::new(0) })
    }

    /// The channel closes if the harness dies.
    pub fn start(&self, message: impl FnOnce(u32) -> ToHarness) -> Receiver<Report> {
        let (job, reports) = self.subscribe();
        self.shared.send(&message(job));
        reports
    }

    /// The moment from which the times of the events count, since 1970 by the host's clock. The
    /// harness can't say, since its fork may have a clock of its own.
    pub fn origin(&self) -> Option<Duration> {
        *self.shared.origin.lock().unwrap()
    }

    /// Waits until the fakes are served. With a recorder, those that it names record from now on.
    pub fn record(&self, stack: &Stack, recorder: Option<Arc<CassetteRecorder>>) -> Result<()> {
        let fakes = recorder
            .map(|recorder| stack.recorder.get_or_init(|| recorder).recording())
            .unwrap_or_default();
        self.ask("the fakes did not start", stack, |job| ToHarness::Record { job, fakes })
    }

    /// Waits for a job that has no events. `failed` is the error if no answer comes.
    pub fn ask(
        &self,
        failed: &str,
        stack: &Stack,
        job: impl FnOnce(u32) -> ToHarness,
    ) -> Result<()> {
        match self.start(job).recv_timeout(START_LIMIT) {
            Ok(Ok(FromHarness::Done { failure: None, .. })) => Ok(()),
            Ok(Ok(FromHarness::Done { failure: Some(failed), .. })) => {
                Err(Problem::new(failed.failure.message).at(failed.failure.location))
            }
            _ => Err(Problem::new(failed).detail(logs::last_output(&stack.harness().agent))),
        }
    }

    /// A snapshot can't hold a connection to the outside. Fails if the harness is too busy to
    /// close its end.
    pub fn hang_up(self) -> Result<()> {
        self.hang_up_within(HANG_UP_LIMIT)
    }

    pub fn hang_up_within(self, limit: Duration) -> Result<()> {
        let (_, reports) = self.subscribe();
        let _ = self.stream.shutdown(Shutdown::Write);
        let deadline = Instant::now() + limit;
        loop {
            match reports.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(_) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    return Err(Problem::new("the suite left code running that never yields"));
                }
            }
        }
    }

    fn subscribe(&self) -> (u32, Receiver<Report>) {
        let (job, (sender, reports)) = (self.count.fetch_add(1, Ordering::Relaxed), channel());
        if let Some(jobs) = self.shared.jobs.lock().unwrap().as_mut() {
            jobs.insert(job, sender);
        }
        (job, reports)
    }
}

impl Shared {
    fn send(&self, message: &ToHarness) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        // The listener notices a harness that has gone.
        self.writer.lock().unwrap().write_all(&line).or_log("could not write to the harness");
    }

    /// The event that was quickest to arrive tells best.
    fn note_arrival(&self, Event { start_ms, duration_ms, .. }: &Event) {
        let age = Duration::try_from_secs_f64((start_ms + duration_ms.unwrap_or(0.0)) / 1000.0);
        let began =
            UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age.unwrap_or_default());
        let mut origin = self.origin.lock().unwrap();
        *origin = Some(origin.map_or(began, |earlier| earlier.min(began)));
    }

    fn listen(self: Arc<Self>, stream: UnixStream) {
        for line in BufReader::new(stream).split(b'\n').map_while(std::io::Result::ok) {
            let report = serde_json::from_slice(&line).context("could not understand the harness");
            if let Ok(FromHarness::Event { event }) = &report {
                self.note_arrival(event);
            }
            if let Ok(FromHarness::Credential { name, value }) = &report {
                mask::shared().learn(Some(name), value, Place::Request);
                continue;
            }
            if let Ok(FromHarness::Call { call, request }) = report {
                let shared = self.clone();
                std::thread::spawn(move || {
                    let Some(stack) = shared.stack.upgrade() else { return };
                    // The harness knows the place better: it is that of the op.
                    let reply = requests::serve(&stack, request).unwrap_or_else(|problem| {
                        Reply::Error { message: problem.at(None).to_string() }
                    });
                    shared.send(&ToHarness::Reply { call, reply });
                });
                continue;
            }
            for (id, job) in self.jobs.lock().unwrap().iter().flatten() {
                if !matches!(report, Ok(FromHarness::Done { job, .. }) if job != *id) {
                    let _ = job.send(report.clone());
                }
            }
        }
        self.jobs.lock().unwrap().take();
    }
}
