//! How much memory there is, and how much a container holds.

use std::fs;
use std::path::Path;

use super::cgroup::Cgroup;

/// The files of a cgroup's limit and use, and the prefix of what counts its descendants too.
struct Version {
    limit: &'static str,
    usage: &'static str,
    total: &'static str,
}

const V1: Version =
    Version { limit: "memory.limit_in_bytes", usage: "memory.usage_in_bytes", total: "total_" };
const V2: Version = Version { limit: "memory.max", usage: "memory.current", total: "" };

/// The bytes that can be taken before the host, or a cgroup around this process, runs out.
pub fn available_memory() -> u64 {
    let host = field(&read("/proc/meminfo"), "MemAvailable:").map_or(u64::MAX, |kib| kib << 10);
    host.min(room_in_cgroups(Path::new("/sys/fs/cgroup"), &read("/proc/self/cgroup")))
}

pub fn page_bytes() -> u64 {
    // SAFETY: it only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Has large buffers, such as replays, go back to the kernel when they are freed. Left alone, glibc
/// soon keeps them, in a heap for each of many threads.
pub fn keep_heap_small() {
    // SAFETY: it takes no pointer.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20)
    };
}

/// Whether memory can take so much for a snapshot, and then still two forks of it.
pub fn has_room_for(bytes: u64) -> bool {
    available_memory() >= 3 * bytes + (512 << 20)
}

fn room_in_cgroups(mount: &Path, own: &str) -> u64 {
    let room = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let (top, version) = match controllers {
            "" => (mount.to_owned(), V2),
            "memory" => (mount.join("memory"), V1),
            _ => return None,
        };
        // Docker mounts a container's own cgroup as the top, so the lower folders may be missing.
        Path::new(path).ancestors().filter_map(|path| room_in(&top.join(path), &version)).min()
    };
    own.lines().filter_map(room).min().unwrap_or(u64::MAX)
}

fn room_in(cgroup: &Path, version: &Version) -> Option<u64> {
    let number = |name| read(cgroup.join(name)).trim().parse::<u64>().ok();
    let (limit, usage) = (number(version.limit)?, number(version.usage)?);
    let stat = read(cgroup.join("memory.stat"));
    let cached = ["active_file", "inactive_file"]
        .map(|name| field(&stat, &format!("{}{name}", version.total)).unwrap_or(0));
    Some(limit.saturating_sub(usage.saturating_sub(cached.iter().sum())))
}

/// A bound on what a dump of its processes writes: pages that they share count for each.
pub fn held_by(cgroup: &Cgroup) -> u64 {
    let held = |pid: &str| {
        let status = read(format!("/proc/{pid}/status"));
        ["RssAnon:", "RssShmem:"].iter().filter_map(|name| field(&status, name)).sum::<u64>() << 10
    };
    read(cgroup.path.join("cgroup.procs")).lines().map(held).sum()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after `name` on its line.
pub fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_counts_and_its_page_cache_is_free() {
        let mount = tempfile::tempdir().unwrap();
        let files = [
            ("a/memory.max", "1000"),
            ("a/memory.current", "900"),
            ("a/memory.stat", "inactive_file 200\nactive_file 50\nshmem 300"),
            ("a/b/memory.max", "max"),
            ("a/b/memory.current", "10"),
            ("memory/memory.limit_in_bytes", "500"),
            ("memory/memory.usage_in_bytes", "400"),
            ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20"),
        ];
        for (path, text) in files {
            fs::create_dir_all(mount.path().join(path).parent().unwrap()).unwrap();
            fs::write(mount.path().join(path), text).unwrap();
        }
        assert_eq!(room_in_cgroups(mount.path(), "0::/a/b\n"), 350);
        assert_eq!(room_in_cgroups(mount.path(), "4:memory:/docker/1\n0::/\n"), 120);
        assert_eq!(room_in_cgroups(mount.path(), "3:cpu:/a\n0::/\n"), u64::MAX);
    }
}
