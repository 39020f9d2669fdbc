//! Keeps the host's AppArmor profiles off containers and builds.
//!
//! A profile attaches to a program by its path, and `/usr/sbin/mysqld` in a container has the same
//! path as the host's. Only the profiles of a process's own policy namespace attach, so a command
//! moves into an empty one. That needs no `apparmor_parser`, and CRIU, which is in there too, sees
//! no label that it would have to restore.

use std::fs;
use std::io;
use std::path::Path;

use rustix::mount::{MountFlags, mount};

const SECURITY: &str = "/sys/kernel/security";
/// All commands share it. It holds no policy, and lasts until the machine stops.
const NAMESPACE: &str = "forkspec";

/// Call it in a mount namespace of this process's own, before any thread starts. Gives whether the
/// host has AppArmor.
pub fn leave_hosts_profiles() -> io::Result<bool> {
    let enabled = fs::read("/sys/module/apparmor/parameters/enabled");
    if !enabled.is_ok_and(|enabled| enabled.starts_with(b"Y")) {
        return Ok(false);
    }
    let namespaces = Path::new(SECURITY).join("apparmor/policy/namespaces");
    // Even a privileged container lacks this mount.
    if !namespaces.exists() {
        mount("securityfs", SECURITY, "securityfs", MountFlags::empty(), None)?;
    }
    fs::create_dir_all(namespaces.join(NAMESPACE))?;
    let order = format!("changeprofile :{NAMESPACE}:unconfined");
    fs::write("/proc/self/attr/apparmor/current", order).map(|()| true)
}
