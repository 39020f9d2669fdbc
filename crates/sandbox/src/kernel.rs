//! What forkspec needs of the kernel. Each feature is tried, since a version says little about
//! how a kernel was built or set up. docs/platforms.md lists the same.

use std::fs;
use std::io;
use std::path::Path;

use forkspec_model::{Problem, Result, problem};
use rustix::fs::{Access, access};
use rustix::mount::{FsOpenFlags, fsopen};

use crate::disk::loop_device;
use crate::network::{Body, Bridge, NetNamespace, Netlink, Topology, block_loopback};
use crate::system::{Cgroup, checked};

/// The oldest that forkspec has been run on.
const OLDEST: &str = "6.1";

const NAMESPACES: [(&str, &str); 5] =
    [("user", "USER"), ("net", "NET"), ("ipc", "IPC"), ("uts", "UTS"), ("time", "TIME")];

/// What it takes to build images and to run containers.
pub fn check_containers() -> Result<()> {
    // The newest call that we can't do without.
    // SAFETY: no descriptor has this number.
    let closed = unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) };
    checked(closed as libc::c_int)
        .map_err(lacks("close_range", format!("boot Linux {OLDEST} or newer")))?;
    NAMESPACES.into_iter().try_for_each(|(kind, option)| check_namespace(kind, option))?;
    check_seccomp().map_err(not_built("seccomp filters", "SECCOMP_FILTER"))?;
    let cgroup = Cgroup::current()?.path;
    access(&cgroup, Access::WRITE_OK).map_err(|error| {
        problem!("can't make a cgroup in {}: {error}", cgroup.display())
            .help("mount /sys/fs/cgroup writable; in a container, run it with --privileged")
    })?;
    loop_device::control().map_err(no_module("loop devices", "loop", "BLK_DEV_LOOP"))?;
    for (name, option) in [("btrfs", "BTRFS_FS"), ("overlay", "OVERLAY_FS")] {
        let feature = format!("the {name} file system");
        let opened = fsopen(name, FsOpenFlags::FSOPEN_CLOEXEC).map_err(io::Error::from);
        opened.map_err(no_module(&feature, name, option))?;
    }
    let bridge = Bridge::new().map_err(no_module("bridges", "bridge", "BRIDGE"))?;
    let alone = Topology { interfaces: vec![Default::default()], cuts: Vec::new() };
    let connected = NetNamespace::new().and_then(|end| bridge.connect(0, &end, &alone));
    connected.map_err(no_module("veth links", "veth", "VETH"))
}

/// What the `criu` engine needs beyond that, and CRIU would not name.
pub(crate) fn check_snapshots() -> Result<()> {
    fs::metadata("/proc/sys/kernel/ns_last_pid")
        .map_err(not_built("checkpoint and restore", "CHECKPOINT_RESTORE"))?;
    let namespace = NetNamespace::new().map_err(not_built("net namespaces", "NET_NS"))?;
    let (modules, options) = ("sch_ingress cls_bpf", "NET_SCH_INGRESS and CONFIG_NET_CLS_BPF");
    let blocked = block_loopback(&namespace, true);
    blocked.map_err(no_module("packet filters on loopback", modules, options))?;
    let kinds = [
        ("Unix", libc::AF_UNIX, 0, "unix_diag", "UNIX_DIAG"),
        ("TCP", libc::AF_INET, libc::IPPROTO_TCP, "tcp_diag", "INET_DIAG"),
        ("UDP", libc::AF_INET, libc::IPPROTO_UDP, "udp_diag", "INET_UDP_DIAG"),
    ];
    kinds.into_iter().try_for_each(|(name, family, protocol, module, option)| {
        let feature = format!("diagnostics of {name} sockets");
        let listed = namespace.visit(|| list_sockets(family, protocol));
        listed.map_err(no_module(&feature, module, option))
    })
}

fn check_namespace(kind: &str, option: &str) -> Result<()> {
    fs::metadata(Path::new("/proc/self/ns").join(kind))
        .map_err(not_built(&format!("{kind} namespaces"), &format!("{option}_NS")))?;
    let setting = format!("max_{kind}_namespaces");
    match fs::read_to_string(Path::new("/proc/sys/user").join(&setting)) {
        Ok(limit) if limit.trim() == "0" => {
            Err(problem!("this machine has {kind} namespaces turned off")
                .help(format!("run `sudo sysctl user.{setting}=10000`")))
        }
        _ => Ok(()),
    }
}

/// A kernel that has filters gets as far as reading this one.
fn check_seccomp() -> io::Result<()> {
    let no_filter = std::ptr::null::<libc::sock_fprog>();
    // SAFETY: the kernel refuses the null pointer.
    let set = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, no_filter) };
    match checked(set) {
        Err(error) if error.raw_os_error() != Some(libc::EFAULT) => Err(error),
        _ => Ok(()),
    }
}

fn list_sockets(family: libc::c_int, protocol: libc::c_int) -> io::Result<()> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    // The rest of a `struct inet_diag_req_v2` or a `struct unix_diag_req`, which asks for no state.
    let request = Body::new(&[&[family as u8, protocol as u8], &[0; 54]]);
    Netlink::for_sockets()?.list_none(SOCK_DIAG_BY_FAMILY, request)
}

fn lacks(feature: &str, fix: String) -> impl FnOnce(io::Error) -> Problem {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    move |error| {
        problem!("this kernel lacks {feature}")
            .detail(format!("Linux {release} answers: {error}"))
            .help(fix)
    }
}

fn not_built(feature: &str, option: &str) -> impl FnOnce(io::Error) -> Problem {
    lacks(feature, format!("boot a kernel that has CONFIG_{option}, such as Debian's"))
}

fn no_module(feature: &str, module: &str, option: &str) -> impl FnOnce(io::Error) -> Problem {
    let other = format!("boot a kernel that has CONFIG_{option}, such as Debian's");
    lacks(feature, format!("run `sudo modprobe -a {module}` on the host, or {other}"))
}
