//! What a service's settings mean for its agent, and the part that only the runner can see to.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use forkspec_agent::doing;
use forkspec_agent::options::Rights;
use forkspec_model::container::ContainerSettings;
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use crate::network::NetNamespace;
use crate::system::{apart, call};

const UNLIMITED: u64 = libc::RLIM_INFINITY;
const NET_ADMIN: u8 = 12;
/// IPC_LOCK and SYS_NICE mean nothing in a user namespace, and these limits give what they would.
const STAND_INS: [(u8, u8, u64); 2] =
    [(14, libc::RLIMIT_MEMLOCK as u8, UNLIMITED), (23, libc::RLIMIT_NICE as u8, 40)];

pub fn rights(settings: &ContainerSettings) -> Rights {
    let bits = |all: &Vec<u8>| all.iter().fold(0, |bits, number| bits | 1 << (number & 63));
    Rights {
        capabilities: settings.capabilities.as_ref().map(bits),
        no_new_privileges: settings.no_new_privileges,
        groups: settings.group_add.clone(),
        ulimits: ulimits(settings),
        cpuset: settings.cpuset.clone(),
        oom_score_adj: settings.oom_score_adj,
    }
}

/// Whether it may change its routes and its firewall, which no snapshot holds.
pub fn may_change_network(settings: &ContainerSettings) -> bool {
    has(settings, NET_ADMIN)
}

fn has(settings: &ContainerSettings, capability: u8) -> bool {
    settings.capabilities.iter().flatten().any(|&own| own == capability)
}

fn ulimits(settings: &ContainerSettings) -> Vec<(u8, u64, u64)> {
    let own = settings.ulimits.iter();
    let own =
        own.map(|it| (it.resource, it.soft.unwrap_or(UNLIMITED), it.hard.unwrap_or(UNLIMITED)));
    let is_free = |resource| settings.ulimits.iter().all(|own| own.resource != resource);
    let implied = STAND_INS.into_iter().filter(|it| has(settings, it.0) && is_free(it.1));
    own.chain(implied.map(|(_, resource, limit)| (resource, limit, limit))).collect()
}

/// Raises the hard limits of a process from which the container's descend. Nothing in a user
/// namespace may do that.
pub fn raise_limits(settings: &ContainerSettings, pid: i32) {
    for (resource, _, mut hard) in ulimits(settings) {
        if resource == libc::RLIMIT_NOFILE as u8 {
            let most = fs::read_to_string("/proc/sys/fs/nr_open").unwrap_or_default();
            hard = hard.min(most.trim().parse().unwrap_or(hard));
        }
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` outlives both calls.
        let is_refused = unsafe {
            libc::prlimit(pid, resource.into(), std::ptr::null(), &mut limit);
            let wanted = libc::rlimit { rlim_max: limit.rlim_max.max(hard), ..limit };
            libc::prlimit(pid, resource.into(), &wanted, std::ptr::null_mut()) < 0
        };
        if is_refused {
            tracing::warn!("this machine keeps the limit {resource} at {}", limit.rlim_max);
        }
    }
}

/// Those that the agent sets. No other name is passed on, since it might be the host's.
pub fn ipc_sysctls(settings: &ContainerSettings) -> Vec<(String, String)> {
    let starts = ["kernel.msg", "kernel.sem", "kernel.shm", "kernel.domainname", "fs.mqueue."];
    let is_own = |name: &str| starts.iter().any(|start| name.starts_with(start));
    settings.sysctls.clone().into_iter().filter(|(name, _)| is_own(name)).collect()
}

/// A fork's network is made anew, so this comes after each restore too.
pub fn set_network_sysctls(
    settings: &ContainerSettings,
    namespace: &NetNamespace,
) -> io::Result<()> {
    let mut own = settings.sysctls.iter().filter(|(name, _)| name.starts_with("net."));
    own.try_for_each(|(name, value)| {
        let set =
            namespace.visit(|| fs::write(format!("/proc/sys/{}", name.replace('.', "/")), value));
        match set {
            // Linux 6.1 hides it from a user namespace. Many a Redis has it, only to raise a backlog.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && name == "net.core.somaxconn" =>
            {
                Ok(())
            }
            set => set.map_err(doing(format!("set the sysctl {name} to {value:?}"))),
        }
    })
}

/// Whether it has a limit for programs to read in /sys/fs/cgroup.
pub fn shows_cgroup(settings: &ContainerSettings) -> bool {
    let ContainerSettings { memory_bytes, pids_limit, cpus, cpuset, .. } = settings;
    memory_bytes.is_some() || pids_limit.is_some() || cpus.is_some() || !cpuset.is_empty()
}

pub fn cgroup_files(settings: &ContainerSettings) -> Vec<(String, String)> {
    if !shows_cgroup(settings) {
        return Vec::new();
    }
    let limit = |limit: Option<u64>| limit.map_or("max".into(), |limit| limit.to_string());
    let quota = limit(settings.cpus.map(|cpus| (cpus * 100_000.0).round() as u64));
    let cpuset = ranges(&settings.cpuset);
    let online = fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
    let files = [
        ("cgroup.controllers", "cpuset cpu io memory pids"),
        ("cpu.max", &format!("{quota} 100000")),
        ("cpu.stat", "usage_usec 0\nuser_usec 0\nsystem_usec 0"),
        ("cpu.weight", "100"),
        ("cpuset.cpus", &cpuset),
        ("cpuset.cpus.effective", if cpuset.is_empty() { online.trim() } else { &cpuset }),
        ("memory.current", "0"),
        ("memory.high", "max"),
        ("memory.low", "0"),
        ("memory.max", &limit(settings.memory_bytes)),
        ("memory.stat", "anon 0\nfile 0\ninactive_file 0"),
        ("memory.swap.current", "0"),
        ("memory.swap.max", "0"),
        ("pids.max", &limit(settings.pids_limit)),
    ];
    files.iter().map(|&(name, content)| (name.into(), content.into())).collect()
}

/// As in `0-2,5`.
fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Makes mounts read-only. That waits until the service starts, since until then forkspec writes to
/// them: its CA, the service's `files`, and last of all its `workdir`.
pub fn seal(namespace: BorrowedFd, targets: &[PathBuf], workdir: Option<&str>) -> io::Result<()> {
    apart(|| {
        // SAFETY: only the thread's root and working folder are unshared, not descriptors.
        unsafe { unshare_unsafe(UnshareFlags::FS) }?;
        move_into_link_name_space(namespace, None)?;
        // If this fails, the agent says why.
        let _ = workdir.map(fs::create_dir_all);
        targets.iter().try_for_each(|target| {
            let (path, attributes) =
                (CString::new(target.as_os_str().as_bytes())?, [1u64, 0, 0, 0]);
            let (at, size) = (libc::AT_FDCWD as usize, size_of_val(&attributes));
            let arguments = [at, path.as_ptr() as usize, 0, attributes.as_ptr() as usize, size];
            // SAFETY: the path ends in a NUL, and the other pointer is to a `struct mount_attr`.
            let sealed = unsafe { call(libc::SYS_mount_setattr, arguments) };
            sealed.map(drop).map_err(doing(format!("make {} read-only", target.display())))
        })
    })
}
