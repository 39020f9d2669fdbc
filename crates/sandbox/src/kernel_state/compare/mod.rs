//! A test mode: what the kernel shows of a container before a dump must be what it shows after the
//! dump, and after each restore.

mod descriptors;
mod memory;
mod threads;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use forkspec_model::{Context, Problem, Result};
use serde::{Deserialize, Serialize};

use super::holdings::Holdings;
use super::{enter, message_queues, system_v};
use crate::container::Container;

const VARIABLE: &str = "FORKSPEC_CRIU_COMPARE";
/// The value of a fact that the kernel doesn't show just now.
const HIDDEN: &str = "?";
const MOST_SHOWN: usize = 20;
/// A file that is missing counts as empty.
const CONTAINER_FILES: [&str; 3] = ["net/route", "net/igmp6", "uid_map"];

/// Facts by their names. It leaves out the numbers that the kernel gives anew, such as inodes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Description(BTreeMap<String, String>);

/// Gives nothing unless the mode is on.
pub fn describe(container: &Container) -> Result<Option<Description>> {
    if std::env::var_os(VARIABLE).is_none_or(|value| value.is_empty()) {
        return Ok(None);
    }
    let described = Holdings::of(&container.cgroup).and_then(|own| Description::of(&own));
    described.map(Some).with_context(|| format!("could not read what {VARIABLE} compares"))
}

pub fn check(before: Option<&Description>, container: &Container) -> Result<()> {
    let Some(before) = before else { return Ok(()) };
    let Some(after) = describe(container)? else { return Ok(()) };
    let mut differences = before.differences(&after);
    if differences.is_empty() {
        tracing::info!("compared {} facts of {}", before.0.len(), container.name());
        return Ok(());
    }
    let mut problem = Problem::new(format!("{VARIABLE} finds that it has changed"));
    differences.truncate(MOST_SHOWN);
    problem.details = differences;
    Err(problem)
}

impl Description {
    fn of(holdings: &Holdings) -> io::Result<Self> {
        let (mut facts, processes) = (Self::default(), &holdings.processes);
        for process in processes.iter() {
            threads::describe(process, processes, &mut facts)?;
            memory::describe(process, &mut facts)?;
        }
        descriptors::describe(holdings, &mut facts)?;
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

    fn add(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    fn differences(&self, after: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let difference = |name: &String| {
            let [old, new] =
                [self, after].map(|own| own.0.get(name).map_or("nothing", |value| value));
            (old != new && old != HIDDEN && new != HIDDEN)
                .then(|| format!("{name}: {old} became {new}"))
        };
        names.into_iter().filter_map(difference).collect()
    }
}
