//! What the runner tells a donor. Each order is four words: its kind, an address, a length and a
//! detail. A message holds one or more, or else a [`FORK`] and a path.

/// The donor's end of the socket. In CRIU, the RPC socket takes its place.
pub const SOCKET: i32 = 3;
/// In one message.
pub const MOST: usize = 256;

/// Maps memory. The detail is the protection, with the flags in its upper half.
pub const MAP: u64 = 1;
/// Backs memory with huge pages, where the kernel can.
pub const COLLAPSE: u64 = 2;
/// Brings the file for the next reads. If that is a process's memory, the detail is its id.
pub const OPEN: u64 = 3;
/// Fills memory from that file. The detail is the offset.
pub const READ: u64 = 4;
/// The same, but it writes only the pages that differ, so that the others stay shared.
pub const UPDATE: u64 = 5;
/// Gives memory back, which then reads as zeros.
pub const DISCARD: u64 = 6;
/// Asks for an answer. Only this and the next two get one: on a failure the donor ends.
pub const FINISH: u64 = 7;
/// Starts CRIU. It brings notes, a log, an RPC socket, a cgroup and a network namespace, and names
/// the root. The answer is a process id.
pub const FORK: u64 = 8;
/// Starts another donor with the same memory. It brings that one's socket, and the answer is its id.
pub const BRANCH: u64 = 9;
/// As [`READ`] from a process, and faster. But the process gets its own copy of each page that it shared.
pub const PULL: u64 = 10;

pub const HUGE_PAGE: u64 = 2 << 20;
/// Added to an address of the donor's, to stand as a mapping's offset. The kernel refuses such an
/// offset, so a CRIU that has no donor fails rather than restore empty memory.
pub const MARK: u64 = 1;
