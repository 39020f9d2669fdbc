//! Traces the processes of one container while its fork has a clock of its own. CRIU and the
//! repairs trace them too, so it lets go whenever the container stands still.

use std::collections::HashMap;
use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::Pid;

use super::calls::{Caller, Rest};
use super::{Clock, handover, programs, vdso};
use crate::system::ptrace::{AT_SYSTEM_CALL, Registers, is_fault, order};
use crate::system::status::{field, heeds, inner_id, is_of_init, is_traced, status_of};
use crate::system::{Cgroup, checked};

const OPTIONS: i32 = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK;
/// Interrupts a tracer's wait.
const NUDGE: i32 = libc::SIGURG;
/// The kernel names the first thread that has stopped, so every so often all are served.
const FAIR_TURN: usize = 16;
const FAULTS: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

pub struct Keeper {
    clock: Arc<Clock>,
    /// Its container's.
    name: String,
    is_harness: bool,
    /// Whether its definition asks that no program gain rights.
    forgoes_rights: bool,
    tracers: Mutex<Vec<JoinHandle<Pid>>>,
    is_leaving: AtomicBool,
    /// See [`Keeper::watch_for`].
    awaited: AtomicI32,
}

/// One thread of the runner's. Its end lets go of all that it traces.
struct Tracer<'a> {
    keeper: &'a Keeper,
    has_precedence: bool,
    /// The threads that are in a translated call.
    rests: HashMap<i32, Rest>,
    slept: HashMap<i32, i64>,
}

impl Keeper {
    pub fn new(clock: &Arc<Clock>, name: &str, is_harness: bool, forgoes_rights: bool) -> Self {
        let (clock, name, (tracers, is_leaving, awaited)) =
            (clock.clone(), name.into(), Default::default());
        Self { clock, name, is_harness, forgoes_rights, tracers, is_leaving, awaited }
    }

    /// For a new agent, before it is told anything. Says whether that has to take the filter.
    pub fn follow(self: &Arc<Self>, agent: i32) -> io::Result<bool> {
        let is_needed = self.clock.is_own();
        if is_needed { self.trace(vec![agent]).map(|()| true) } else { Ok(false) }
    }

    /// For a frozen container that is about to go on.
    pub fn take_up(self: &Arc<Self>, cgroup: &Cgroup) -> io::Result<()> {
        if !self.clock.is_own() {
            return Ok(());
        }
        let threads = cgroup.read("cgroup.threads")?;
        self.trace(threads.lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// For a frozen container. Says whether it held on, in which case some threads may be on
    /// their way back to the freezer.
    pub fn let_go(&self) -> bool {
        let mut tracers = self.tracers.lock().unwrap();
        self.is_leaving.store(true, SeqCst);
        while let Some(tracer) = tracers.iter().find(|tracer| !tracer.is_finished()) {
            // SAFETY: the thread has not been joined.
            unsafe { libc::pthread_kill(tracer.as_pthread_t() as libc::pthread_t, NUDGE) };
            std::thread::sleep(Duration::from_micros(100));
        }
        self.is_leaving.store(false, SeqCst);
        let ended = Vec::from_iter(tracers.drain(..).flat_map(JoinHandle::join));
        // A thread can be joined a moment before the kernel takes its tracees from it.
        while ended.iter().any(|id| Path::new(&format!("/proc/self/task/{id}")).exists()) {
            std::thread::yield_now();
        }
        !ended.is_empty()
    }

    /// Gives the fork's time to a process that stands still.
    pub fn tell(&self, thread: i32) -> io::Result<()> {
        let wall = self.clock.state().offset().unwrap_or(0);
        programs::check_width(thread).and_then(|()| vdso::patch(thread, [wall, self.slept(thread)]))
    }

    /// Whether an advance leaves a thread's monotonic clocks and timers alone.
    pub fn is_steady(&self, thread: i32) -> bool {
        self.is_harness && self.clock.is_steady(thread)
    }

    /// Gives a function that says whether PID 1 has since got this signal, and had no use for it.
    pub fn watch_for(&self, signal: i32) -> impl Fn() -> bool {
        self.awaited.store(signal, SeqCst);
        || self.awaited.load(SeqCst) == 0
    }

    /// Says which process can't be given the time.
    pub fn blame(&self, thread: i32, why: impl std::fmt::Display) -> String {
        let status = status_of(thread);
        let (name, process) = (&self.name, field(&status, "Name").unwrap_or_default());
        let place = if self.is_harness { "the suite".into() } else { format!("service {name:?}") };
        format!("process {process:?} of {place} can't run on the fork's clock: {why}")
    }

    fn slept(&self, thread: i32) -> i64 {
        let slept = self.clock.state().shift.as_ref().map_or(0, |shift| shift.slept);
        if slept == 0 || self.is_steady(thread) { 0 } else { slept }
    }

    fn fail(&self, thread: i32, why: impl std::fmt::Display) {
        let fault = self.blame(thread, why);
        self.clock.state().fault.get_or_insert(fault);
    }

    fn trace(self: &Arc<Self>, threads: Vec<i32>) -> io::Result<()> {
        let (mut tracers, keeper) = (self.tracers.lock().unwrap(), self.clone());
        let (sender, seized) = mpsc::channel();
        tracers.retain(|tracer| !tracer.is_finished());
        tracers.push(std::thread::Builder::new().name("clock".into()).spawn(move || {
            hear_nudges();
            let has_precedence = handover::take_precedence();
            let _ = sender.send(threads.into_iter().try_for_each(seize));
            Tracer {
                keeper: &keeper,
                has_precedence,
                rests: HashMap::new(),
                slept: HashMap::new(),
            }
            .run();
            rustix::thread::gettid()
        })?);
        seized.recv().map_err(io::Error::other)?
    }
}

impl Tracer<'_> {
    /// Until its container's PID 1 has ended, or it is to let go.
    fn run(mut self) {
        for turn in 1usize.. {
            let may_leave = self.keeper.is_leaving.load(SeqCst) && self.rests.is_empty();
            let patience = if may_leave { libc::WNOHANG } else { 0 };
            match wait(None, libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | patience) {
                Ok(Some((_, Some(_)))) if turn % FAIR_TURN == 0 => {
                    let next = || wait(None, libc::WSTOPPED | libc::WNOHANG).ok().flatten();
                    for (thread, stop) in Vec::from_iter(std::iter::from_fn(next)) {
                        stop.into_iter().for_each(|stop| self.serve(thread, stop));
                    }
                }
                Ok(Some((thread, Some(stop)))) => self.serve(thread, stop),
                // That one is the runner's child, and its owner needs to see how it ended.
                Ok(Some((thread, None))) if inner_id(&status_of(thread)) == Some(1) => return,
                Ok(Some((thread, None))) => {
                    self.forget(thread);
                    let _ = wait(Some(thread), libc::WEXITED | libc::WNOHANG);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn forget(&mut self, thread: i32) {
        self.rests.remove(&thread);
        self.slept.remove(&thread);
    }

    /// `stop` is a signal, with any event above its eight bits.
    fn serve(&mut self, thread: i32, stop: i32) {
        let go_on = (libc::PTRACE_CONT as usize, 0);
        let next = match (stop >> 8, stop & 0xff) {
            (libc::PTRACE_EVENT_SECCOMP, _) => self.enter(thread).map(|has_rest| match has_rest {
                true => (libc::PTRACE_SYSCALL as usize, 0),
                false => go_on,
            }),
            (0, AT_SYSTEM_CALL) => self.leave(thread).map(|()| go_on),
            (libc::PTRACE_EVENT_EXEC, _) => self.start_program(thread).map(|()| go_on),
            (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => {
                Ok((libc::PTRACE_LISTEN as usize, 0))
            }
            (0, signal) => self.pass_on(thread, signal),
            _ => Ok(go_on),
        };
        let (request, signal) = next.unwrap_or_else(|error| {
            // Else it has been killed meanwhile.
            if is_fault(thread).is_ok() {
                self.keeper.fail(thread, error);
            }
            go_on
        });
        let resume = || order(request, thread, signal);
        let is_brief = stop >> 8 == libc::PTRACE_EVENT_SECCOMP || stop == AT_SYSTEM_CALL;
        let resumed = match is_brief && self.has_precedence {
            true => handover::on_this_processor(thread, resume),
            false => resume(),
        };
        if resumed.is_err() {
            self.forget(thread);
        }
    }

    fn enter(&mut self, thread: i32) -> io::Result<bool> {
        let rest = self.as_caller(thread, |caller| caller.enter())?.flatten();
        Ok(rest.map(|rest| self.rests.insert(thread, rest)).is_some())
    }

    fn leave(&mut self, thread: i32) -> io::Result<()> {
        let Some(rest) = self.rests.remove(&thread) else { return Ok(()) };
        self.as_caller(thread, |caller| caller.leave(rest)).map(drop)
    }

    fn as_caller<T>(
        &mut self,
        thread: i32,
        step: impl FnOnce(&mut Caller) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let slept = *self.slept.entry(thread).or_insert_with(|| self.keeper.slept(thread));
        let mut state = self.keeper.clock.state();
        state.shift.as_mut().map(|shift| step(&mut Caller { thread, shift, slept })).transpose()
    }

    fn start_program(&mut self, thread: i32) -> io::Result<()> {
        self.forget(thread);
        let is_late = self.keeper.clock.state().is_late;
        if is_late && !self.keeper.forgoes_rights && programs::has_lost_rights(thread) {
            self.keeper.fail(thread, programs::LOST_RIGHTS);
        }
        self.keeper.tell(thread)
    }

    /// The kernel drops whatever signal a traced PID 1 doesn't heed, even that of a crash.
    fn pass_on(&self, thread: i32, signal: i32) -> io::Result<(usize, i32)> {
        let is_dropped = || {
            let status = status_of(thread);
            is_of_init(&status) && !heeds(&status, signal)
        };
        if FAULTS.contains(&signal) && is_fault(thread)? && is_dropped() {
            // Left alone, it meets the same instruction again.
            let mut registers = Registers::of(thread)?;
            registers.step_back((signal == libc::SIGTRAP).into());
            return registers.put(thread).map(|()| (libc::PTRACE_DETACH as usize, 0));
        }
        if self.keeper.awaited.load(SeqCst) == signal && is_dropped() {
            self.keeper.awaited.store(0, SeqCst);
        }
        Ok((libc::PTRACE_CONT as usize, signal))
    }
}

fn seize(thread: i32) -> io::Result<()> {
    order(libc::PTRACE_SEIZE as usize, thread, OPTIONS).or_else(|error| {
        // It has ended, or another of the keeper's tracers has it.
        let status = status_of(thread);
        let has_ended = field(&status, "State").is_none_or(|it| it.starts_with(['Z', 'X']));
        if has_ended || is_traced(&status) { Ok(()) } else { Err(error) }
    })
}

/// One of the threads that this one traces, and what it has stopped with unless it has ended.
fn wait(thread: Option<i32>, flags: i32) -> io::Result<Option<(i32, Option<i32>)>> {
    let (kind, id) = thread.map_or((libc::P_ALL, 0), |id| (libc::P_PID, id as libc::id_t));
    // SAFETY: `info` holds only numbers and outlives the call, which fills in a child's fields.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        checked(libc::waitid(kind, id, &mut info, flags | libc::__WALL | libc::__WNOTHREAD))?;
        let stop = (info.si_code == libc::CLD_TRAPPED).then(|| info.si_status());
        Ok((info.si_pid() != 0).then(|| (info.si_pid(), stop)))
    }
}

fn hear_nudges() {
    extern "C" fn nothing(_: i32) {}
    // SAFETY: both values hold only numbers and outlive their calls, and the handler does nothing.
    unsafe {
        let (mut action, mut set): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
        action.sa_sigaction = nothing as *const () as usize;
        libc::sigaction(NUDGE, &action, std::ptr::null_mut());
        libc::sigaddset(&mut set, NUDGE);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}
