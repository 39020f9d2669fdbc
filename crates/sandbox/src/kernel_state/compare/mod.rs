//! A test mode: what the kernel shows of a container before a dump must be what it shows after the
//! dump, and after each restore.

mod description;
mod descriptors;
mod memory;
mod threads;

use std::io;

use forkspec_host::settings::CRIU_COMPARE;
use forkspec_model::{Context, Result, problem};

pub use self::description::Description;
use super::inspect::{OpenHandles, enter};
use super::ipc::{message_queues, system_v};
use crate::container::Container;

const MOST_SHOWN: usize = 20;
/// A file that is missing counts as empty.
const CONTAINER_FILES: [&str; 3] = ["net/route", "net/igmp6", "uid_map"];

/// Gives nothing unless the mode is on.
pub fn describe(container: &Container) -> Result<Option<Description>> {
    if !CRIU_COMPARE.is_set() {
        return Ok(None);
    }
    let described = OpenHandles::of(&container.cgroup).and_then(|handles| read(&handles));
    described.map(Some).with_context(|| format!("could not read what {CRIU_COMPARE} compares"))
}

pub fn check(before: Option<&Description>, container: &Container) -> Result<()> {
    let Some(before) = before else { return Ok(()) };
    let Some(after) = describe(container)? else { return Ok(()) };
    let mut differences = before.differences(&after);
    if differences.is_empty() {
        tracing::info!("compared {} facts of {}", before.0.len(), container.name());
        return Ok(());
    }
    let mut problem = problem!("{CRIU_COMPARE} finds that it has changed");
    differences.truncate(MOST_SHOWN);
    problem.details = differences;
    Err(problem)
}

fn read(handles: &OpenHandles) -> io::Result<Description> {
    let (mut facts, processes) = (Description::default(), &handles.processes);
    for process in processes.iter() {
        threads::describe(process, processes, &mut facts)?;
        memory::describe(process, &mut facts)?;
    }
    descriptors::describe(handles, &mut facts)?;
    let agent = processes.agent()?;
    for file in CONTAINER_FILES {
        facts.add(file, agent.read(file).unwrap_or_default());
    }
    for mount in agent.read("mountinfo")?.lines() {
        if let [_, _, _, _, target, options, ..] = mount.split(' ').collect::<Vec<_>>()[..] {
            facts.add(format!("mount {target}"), options);
        }
    }
    facts.add("message queues", serde_json::to_string(&message_queues::capture(processes)?)?);
    // Of each table, the columns that hold no process id, creator or time.
    let tables: [(&str, &[usize]); 3] =
        [("shm", &[0, 2, 3, 6, 7, 8]), ("msg", &[0, 2, 3, 4, 7, 8]), ("sem", &[0, 2, 3, 4, 5])];
    for (name, columns) in tables {
        for row in enter::namespace(processes, "ipc", || Ok(system_v::table(name)))? {
            let values: Vec<_> = columns.iter().map(|&column| &*row[column]).collect();
            facts.add(format!("{name} {}", row[1]), values.join(" "));
        }
    }
    Ok(facts)
}
