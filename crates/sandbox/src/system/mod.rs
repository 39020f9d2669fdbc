//! Linux plumbing that knows nothing of containers.

mod apparmor;
pub mod bpf;
pub mod btf;
mod cgroup;
pub mod isolate;
mod launch;
mod mappings;
pub mod memory;
mod name_service;
pub mod ptrace;
pub mod ring;
pub mod size;
pub mod status;
mod syscall;
mod threads;

pub use self::cgroup::Cgroup;
pub use self::launch::{Launch, OwnedProcess};
pub use self::mappings::ProcMapping;
pub use self::memory::available_memory;
pub use self::name_service::use_built_in_name_services;
pub use self::syscall::{call, checked};
pub use self::threads::{apart, join, on_all_cores, parallel};
