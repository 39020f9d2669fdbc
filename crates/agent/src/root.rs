//! Turns a folder into the container's root.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;

use forkspec_agent::copy::copy_folder;
use forkspec_agent::doing;
use forkspec_agent::protocol::{FilePlan, Mount, MountKind, OWN_FOLDER, Setup};
use rustix::fs::{Mode, statvfs};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::jvm;
use crate::user::User;

const HOST: &str = "/.forkspec/host";
const EMPTY: &str = "/.forkspec/empty";
const CGROUP: &str = "/sys/fs/cgroup";
/// What is shown there, and as /proc/cgroups.
const CGROUP_FILES: &str = "/.forkspec/limits";
const CONTROLLERS: &str = "/.forkspec/controllers";
const REAL_CGROUP: &str = "/.forkspec/real-cgroup";
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NOEXEC).union(MountFlags::NODEV);

// Root in here is the host's uid 0, so these would be open to it. Docker guards the same paths.
const READ_ONLY: &[&str] =
    &["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];
const MASKED: &[&str] = &[
    "/proc/acpi",
    "/proc/asound",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
];

pub fn enter(setup: &Setup) -> io::Result<()> {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    rustix::system::sethostname(setup.hostname.as_bytes()).map_err(doing("set the hostname"))?;
    if let Some(name) = &setup.domainname {
        rustix::system::setdomainname(name.as_bytes()).map_err(doing("set the domain name"))?;
    }
    for (name, value) in &setup.sysctls {
        fs::write(format!("/proc/sys/{}", name.replace('.', "/")), value)
            .map_err(doing(format!("set the sysctl {name} to {value:?}")))?;
    }
    // The root changes first, so that the image's symbolic links can't lead out of it.
    pivot(setup).map_err(doing("change the root"))?;
    mount_kernel_folders(setup).map_err(doing("mount /proc, /sys and /dev/pts"))?;

    let user = User::find(setup.user.as_deref())?;
    let mut mounts: Vec<_> = setup.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.target.components().count());
    // Before any mount hides what the image has.
    for mount in &mounts {
        fill(mount, &user).map_err(doing(format!("fill {}", mount.target.display())))?;
    }
    for mount in &mounts {
        attach(mount).map_err(doing(format!("mount {}", mount.target.display())))?;
    }
    mount::unmount(HOST, UnmountFlags::DETACH).map_err(doing("detach the host's root"))?;
    fs::remove_dir(HOST)?;

    for file in &setup.files {
        write(file, &user).map_err(doing(format!("write {}", file.path.display())))?;
    }
    for (path, owner) in &setup.owners {
        let mode = path.metadata()?.permissions();
        hand_over(path, &User::find(Some(owner))?).and(fs::set_permissions(path, mode))?;
    }
    Ok(())
}

/// A /proc shows the PID namespace of whoever mounted it. The kernel allows a new one only while
/// it sees an old one.
pub fn renew_proc() -> io::Result<()> {
    mount::mount("proc", EMPTY, "proc", INERT, None)?;
    mount::unmount("/proc", UnmountFlags::DETACH)?;
    mount::mount_move(EMPTY, "/proc")?;
    guard("/proc")
}

fn pivot(Setup { root, is_read_only, .. }: &Setup) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    mount::mount_bind(root, root)?;
    std::env::set_current_dir(root)?;
    fs::create_dir_all(&HOST[1..])?;
    if *is_read_only {
        // It stays writable, for the log and for coverage.
        mount::mount_bind(&OWN_FOLDER[1..], &OWN_FOLDER[1..])?;
    }
    rustix::process::pivot_root(".", &HOST[1..])?;
    std::env::set_current_dir("/")
}

fn mount_kernel_folders(setup: &Setup) -> io::Result<()> {
    for folder in ["/proc", "/sys", EMPTY] {
        fs::create_dir_all(folder)?;
    }
    mount::mount("proc", "/proc", "proc", INERT, None)?;
    mount::mount("sysfs", "/sys", "sysfs", INERT | MountFlags::RDONLY, None)?;
    let options = c"newinstance,ptmxmode=0666,mode=0620,gid=5";
    mount::mount("devpts", "/dev/pts", "devpts", INERT - MountFlags::NODEV, options)?;
    if !setup.cgroup_files.is_empty() {
        show_limits(&setup.cgroup_files)?;
    }
    guard("/")
}

/// The container's cgroup has no controllers, so plain files stand for theirs. They lie over a real
/// mount, since runtimes look for one in /proc/self/mountinfo.
fn show_limits(files: &[(String, String)]) -> io::Result<()> {
    fs::create_dir_all(CGROUP_FILES)?;
    for (name, content) in files {
        fs::write(Path::new(CGROUP_FILES).join(name), format!("{content}\n"))?;
    }
    // Hierarchy 0 says that the machine has version 2 alone.
    let names = ["cpuset", "cpu", "cpuacct", "blkio", "memory", "pids"];
    let rows = names.map(|name| format!("{name}\t0\t1\t1\n")).concat();
    fs::write(CONTROLLERS, format!("#subsys_name\thierarchy\tnum_cgroups\tenabled\n{rows}"))?;
    // SAFETY: descriptors are not unshared.
    unsafe { unshare_unsafe(UnshareFlags::NEWCGROUP) }?;
    let mount_real = |path: &str| {
        fs::create_dir_all(path)?;
        io::Result::Ok(mount::mount("cgroup", path, "cgroup2", INERT | MountFlags::RDONLY, None)?)
    };
    let show = |path: &str| {
        mount_real(path).and_then(|()| bind_read_only(CGROUP_FILES.as_ref(), path.as_ref()))
    };
    show(CGROUP)?;
    if jvm::redirect_all()? {
        show(&format!("{}-limits", jvm::ASKED))?;
        mount_real(REAL_CGROUP)?;
        std::os::unix::fs::symlink(REAL_CGROUP, jvm::ASKED)?;
    }
    Ok(())
}

/// Closes the paths below `folder` that lead to the host.
fn guard(folder: &str) -> io::Result<()> {
    let is_there = |path: &&Path| path.starts_with(folder) && path.exists();
    for path in READ_ONLY.iter().map(Path::new).filter(is_there) {
        bind_read_only(path, path)?;
    }
    // Not an empty tmpfs, as in Docker: CRIU would run `tar` for each one in every snapshot.
    for path in MASKED.iter().map(Path::new).filter(is_there) {
        bind_read_only(Path::new(if path.is_dir() { EMPTY } else { "/dev/null" }), path)?;
    }
    let (shown, real) = (Path::new(CONTROLLERS), Path::new("/proc/cgroups"));
    if shown.exists() && real.exists() { bind_read_only(shown, real) } else { Ok(()) }
}

fn bind_read_only(source: &Path, target: &Path) -> io::Result<()> {
    bind_with(source, target, MountFlags::RDONLY)
}

fn bind_with(source: &Path, target: &Path, flags: MountFlags) -> io::Result<()> {
    mount::mount_bind(source, target)?;
    // A user namespace may not clear these flags, so a remount has to repeat them.
    let kept = MountFlags::from_bits_truncate(statvfs(target)?.f_flag.bits() as u32) & INERT;
    Ok(mount::mount_remount(target, kept | MountFlags::BIND | flags, "")?)
}

fn source(mount: &Mount) -> std::path::PathBuf {
    Path::new(HOST).join(mount.source.strip_prefix("/").unwrap_or(&mount.source))
}

fn fill(mount: &Mount, user: &User) -> io::Result<()> {
    match mount.kind {
        MountKind::Seeded if mount.target.is_dir() => copy_folder(&mount.target, &source(mount)),
        MountKind::Seeded | MountKind::Owned => hand_over(&source(mount), user),
        MountKind::Scratch { mode, owner: (uid, gid), .. } => {
            let found = mount.target.metadata().map_or(0o1777, |meta| meta.permissions().mode());
            lchown(source(mount), Some(uid), Some(gid))?;
            fs::set_permissions(source(mount), fs::Permissions::from_mode(mode.unwrap_or(found)))
        }
        MountKind::ReadOnly | MountKind::Writable => Ok(()),
    }
}

fn hand_over(path: &Path, user: &User) -> io::Result<()> {
    lchown(path, Some(user.uid), Some(user.gid))?;
    if path.symlink_metadata()?.is_dir() {
        for entry in fs::read_dir(path)? {
            hand_over(&entry?.path(), user)?;
        }
    }
    Ok(())
}

fn attach(mount: &Mount) -> io::Result<()> {
    let (source, target) = (source(mount), &mount.target);
    if source.canonicalize()? != source {
        return Err(io::Error::other("its path in the volume leads through a symbolic link"));
    }
    if target.exists() && target.is_dir() != source.is_dir() {
        return Err(io::Error::other(match source.is_dir() {
            true => "the volume is a folder, and the image has a file there",
            false => "the volume is a file, and the image has a folder there",
        }));
    }
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        create_parent(target)?;
        fs::File::create(target)?;
    }
    match mount.kind {
        MountKind::ReadOnly => bind_read_only(&source, target),
        MountKind::Scratch { exec: false, .. } => bind_with(&source, target, INERT),
        MountKind::Scratch { .. } => bind_with(&source, target, INERT - MountFlags::NOEXEC),
        _ => Ok(mount::mount_bind(&source, target)?),
    }
}

fn write(file: &FilePlan, user: &User) -> io::Result<()> {
    create_parent(&file.path)?;
    // Such as an /etc/resolv.conf that points into /run.
    if file.path.is_symlink() {
        fs::remove_file(&file.path)?;
    }
    fs::write(&file.path, &file.content)?;
    if file.owned {
        hand_over(&file.path, user)?;
    }
    fs::set_permissions(&file.path, fs::Permissions::from_mode(file.mode))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
