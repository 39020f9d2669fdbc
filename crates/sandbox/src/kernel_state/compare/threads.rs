//! Describes a process and its threads.

use std::fs;
use std::io;

use super::description::{Description, HIDDEN};
use crate::kernel_state::inspect::{
    PosixTimer, Process, Processes, field, hex_field, inner_id, unreadable,
};
use crate::kernel_state::threads::scheduling;
use crate::kernel_state::timers::timer_signals;

#[rustfmt::skip]
const STATUS: [&str; 18] = [
    "Name", "Umask", "Uid", "Gid", "Groups", "Threads", "SigIgn", "SigCgt", "CapInh", "CapPrm",
    "CapEff", "CapBnd", "CapAmb", "NoNewPrivs", "Seccomp", "Seccomp_filters", "THP_enabled", "VmLck",
];
/// While a thread is in one of these, /proc shows the call's mask of signals and not its own.
const MASKING: [libc::c_long; 6] = [
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigsuspend,
    libc::SYS_rt_sigtimedwait,
];

pub fn describe(process: &Process, all: &Processes, facts: &mut Description) -> io::Result<()> {
    let name = format!("process {} ({})", process.id, process.name);
    for file in ["cmdline", "limits", "personality", "oom_score_adj"] {
        facts.add(format!("{name} {file}"), process.read(file)?);
    }
    for link in ["cwd", "exe", "root"] {
        facts.add(format!("{name} {link}"), fs::read_link(process.path(link))?.to_string_lossy());
    }
    let timers = process.read("timers")?;
    for timer in timers.split("ID: ").skip(1).collect::<Vec<_>>().chunks(2) {
        // Its last word is a process id outside the container.
        let (id, rest) = timer[0].split_once('\n').ok_or_else(unreadable)?;
        let how = rest.split('.').next().unwrap_or_default();
        facts.add(format!("{name} timer {id}"), format!("{how} {}", timer.get(1).unwrap_or(&"")));
    }
    let status = process.read("status")?;
    let parent = all.iter().find(|other| other.pid == process.parent);
    facts.add(format!("{name} parent"), parent.map_or(0, |parent| parent.id).to_string());
    for line in ["NSpgid", "NSsid"] {
        let inner = field(&status, line).and_then(|ids| ids.split('\t').nth(1));
        facts.add(format!("{name} {line}"), inner.unwrap_or_default());
    }

    for thread in process.list("task")? {
        let read = |file| process.read(&format!("task/{thread}/{file}"));
        let status = read("status")?;
        let name = format!("{name} thread {}", inner_id(&status).ok_or_else(unreadable)?);
        let value = |line| field(&status, line).unwrap_or_default();
        for line in STATUS {
            facts.add(format!("{name} {line}"), value(line));
        }
        // Time goes on, so a timer may fire. A restore stops a process by a signal.
        let passing =
            timer_signals::signals_of(&PosixTimer::all_of(process)?) | 1 << (libc::SIGSTOP - 1);
        for line in ["SigPnd", "ShdPnd"] {
            let set = hex_field(&status, line)? & !passing;
            facts.add(format!("{name} {line}"), format!("{set:x}"));
        }
        let call = read("syscall")?.split(' ').next().and_then(|number| number.parse().ok());
        let is_masked = call.is_some_and(|call| MASKING.contains(&call));
        facts.add(format!("{name} SigBlk"), if is_masked { HIDDEN } else { value("SigBlk") });
        let stat = read("stat")?;
        let stat: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        // CRIU gives a terminal back only to the leader of its session.
        let terminal = (stat.get(3) == Some(&&*process.pid.to_string())).then_some(("terminal", 4));
        for (what, place) in [("nice", 16), ("policy", 38)].into_iter().chain(terminal) {
            facts.add(format!("{name} {what}"), *stat.get(place).ok_or_else(unreadable)?);
        }
        facts.add(format!("{name} scheduling"), format!("{:?}", scheduling::settings(thread)?));
    }
    Ok(())
}
