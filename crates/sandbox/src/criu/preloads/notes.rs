//! What the runner tells the libraries about one dump or restore. It is CRIU's standard input.

/// Pairs of numbers follow it. In a dump each is the inode and the type of a Unix socket to hide.
/// In a restore each is a descriptor of the runner's, and the number that CRIU is to have it at.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Notes {
    /// The library writes here the id of a process that the runner has to reap.
    pub helper: i32,
    pub runner: i32,
    /// The agent's id in the container.
    pub agent: i32,
    pub has_cgroup_namespace: i32,
    /// CRIU's descriptors for another container's namespaces, which this one is to share, or 0.
    pub user_namespace: i32,
    pub net_namespace: i32,
    pub pairs: u32,
    /// How many mappings follow the pairs of a dump, in order. CRIU is to see no page in them.
    pub withheld: u32,
}

/// A process, and the start and end of some of its memory. After the withheld mappings, the library
/// adds one for each run of pages in them.
pub type Span = [u64; 3];
