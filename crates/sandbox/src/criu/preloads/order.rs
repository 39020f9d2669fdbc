//! What the runner tells a donor. Each order is four words: its kind, an address, a length and a
//! detail. A path follows for [`FORK`].

/// The donor's end of the socket. In CRIU, the RPC socket takes its place.
pub const SOCKET: i32 = 3;
pub const LONGEST_PATH: usize = 4096;

/// Maps memory. The detail is the protection, with the flags in its upper half.
pub const MAP: u64 = 1;
/// Backs memory with huge pages, where the kernel can.
pub const COLLAPSE: u64 = 2;
/// Brings the file for the next reads.
pub const OPEN: u64 = 3;
/// Fills memory from that file. The detail is the offset.
pub const READ: u64 = 4;
/// Starts CRIU. It brings notes, a log, an RPC socket, a cgroup and a network namespace, and names
/// the root. The answer is a process id. No other order is answered: on a failure the donor ends.
pub const FORK: u64 = 5;

pub const HUGE_PAGE: u64 = 2 << 20;
/// Added to an address of the donor's, to stand as a mapping's offset. The kernel refuses such an
/// offset, so a CRIU that has no donor fails rather than restore empty memory.
pub const MARK: u64 = 1;
