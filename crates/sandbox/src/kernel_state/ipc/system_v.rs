//! What CRIU forgets of System V's segments, queues and semaphores.

use std::fs;
use std::io;

use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{Processes, enter, unreadable};
use crate::system::checked;

/// In a segment's mode.
const REMOVED: u32 = 0o1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Objects {
    /// Segments that go when their last user leaves.
    removed: Vec<i32>,
    /// The most bytes that each queue takes.
    capacities: Vec<(i32, u64)>,
    /// The sets that have had an operation, and their sizes. Programs wait for that as a sign that
    /// a set is ready.
    pub used_sets: Vec<(i32, u16)>,
}

/// The rows of a table in /proc/sysvipc, for the calling thread's namespace. Each starts with a
/// key, an id and a mode.
pub fn table(name: &str) -> Vec<Vec<String>> {
    // A kernel may lack System V's objects.
    let text = fs::read_to_string(format!("/proc/sysvipc/{name}")).unwrap_or_default();
    text.lines().skip(1).map(|row| row.split_whitespace().map(String::from).collect()).collect()
}

pub fn capture(processes: &Processes) -> io::Result<Objects> {
    enter::namespace(processes, "ipc", || {
        let mut objects = Objects::default();
        let id = |row: &[String]| row[1].parse().map_err(|_| unreadable());
        for row in table("shm") {
            if u32::from_str_radix(&row[2], 8).is_ok_and(|mode| mode & REMOVED != 0) {
                objects.removed.push(id(&row)?);
            }
        }
        for row in table("msg") {
            objects.capacities.push((id(&row)?, queue_status(id(&row)?)?.msg_qbytes));
        }
        for row in table("sem").into_iter().filter(|row| row[8] != "0") {
            objects.used_sets.push((id(&row)?, row[3].parse().map_err(|_| unreadable())?));
        }
        Ok(objects)
    })
}

pub fn repair(objects: &Objects, processes: &Processes) -> io::Result<()> {
    let Objects { removed, capacities, used_sets } = objects;
    if removed.is_empty() && capacities.is_empty() && used_sets.is_empty() {
        return Ok(());
    }
    enter::namespace(processes, "ipc", || {
        for &id in removed {
            // SAFETY: this command takes no pointer.
            checked(unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) })?;
        }
        for &(id, capacity) in capacities {
            let mut status = queue_status(id)?;
            status.msg_qbytes = capacity;
            // SAFETY: `status` outlives the call.
            checked(unsafe { libc::msgctl(id, libc::IPC_SET, &mut status) })?;
        }
        for &(id, _) in used_sets {
            // There and back, whichever way the first semaphore has room.
            let operate = |steps: [i16; 2]| {
                let sem_flg = libc::IPC_NOWAIT as i16;
                let mut steps = steps.map(|sem_op| libc::sembuf { sem_num: 0, sem_op, sem_flg });
                // SAFETY: the count is that of the steps.
                checked(unsafe { libc::semop(id, steps.as_mut_ptr(), steps.len()) })
            };
            operate([1, -1]).or_else(|_| operate([-1, 1]))?;
        }
        Ok(())
    })
}

pub fn semaphore_value(set: i32, number: u16) -> io::Result<i32> {
    // SAFETY: this command takes no pointer.
    checked(unsafe { libc::semctl(set, number.into(), libc::GETVAL) })
}

fn queue_status(id: i32) -> io::Result<libc::msqid_ds> {
    // SAFETY: all zeros are a valid status, which outlives the call.
    unsafe {
        let mut status = std::mem::zeroed();
        checked(libc::msgctl(id, libc::IPC_STAT, &mut status)).map(|_| status)
    }
}
