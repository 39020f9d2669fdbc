//! The eBPF programs that write a record for each file that a watched process names.
//!
//! They run as a call ends, since by then the kernel has brought the path into memory. An `exec`
//! leaves no such memory, so it has a program of its own.

use std::ffi::CStr;
use std::io;

use super::calls::{self, MOST_NAMED, Naming, Purpose};
use super::record::{CGROUP, LENGTH, PURPOSE, ROOT_MOUNT, TEXT};
use crate::system::bpf::Operation::{Add, And, Multiply, Set};
use crate::system::bpf::{CURRENT_CGROUP, Map, Program, RESULT, Register, STACK, Tracer};
use crate::system::btf::KernelTypes;

/// The kernel lets only a program with a license that fits its own read memory.
const LICENSE: &CStr = c"Dual BSD/GPL";

// The kernel's helpers.
const CURRENT_TASK: u32 = 35;
const READ_KERNEL: u32 = 113;
const READ_USER_TEXT: u32 = 114;
const READ_KERNEL_TEXT: u32 = 115;
const SEND: u32 = 130;

const PATH_BYTES: u32 = 4096;
const NAME_BYTES: u32 = 256;
const TEXT_BYTES: u32 = 2 * PATH_BYTES;
/// Of the folder at which a relative path starts.
const MOST_DEPTH: u32 = 64;
const MOST_CALLS: u32 = 512;

/// Where a cgroup's entry counts the records that were lost, and the calls of 32-bit programs.
pub const LOST: i16 = 0;
pub const FOREIGN: i16 = 4;

// Where `struct pt_regs` has a call's arguments and its number. Then the field of `struct
// thread_info` with the bit that tells a 32-bit call.
#[cfg(target_arch = "x86_64")]
const MACHINE: ([u32; 4], i16, &str, u32) = ([112, 104, 96, 56], 120, "status", 2);
#[cfg(target_arch = "aarch64")]
const MACHINE: ([u32; 4], i16, &str, u32) = ([272, 8, 16, 24], 280, "flags", 1 << 22);
const NO_ARGUMENT: u32 = u32::MAX;
const WORKING_FOLDER: u32 = libc::AT_FDCWD as u32;

const FIRST: Register = Register(1);
const SECOND: Register = Register(2);
const THIRD: Register = Register(3);
const RECORD: Register = Register(6);
const DEPTH: Register = Register(7);
const PATH: Register = Register(8);
const DESCRIPTOR: Register = Register(9);
// Those that are done with once a folder is walked.
const ROW: Register = DEPTH;
const DENTRY: Register = PATH;
const MOUNT: Register = DESCRIPTOR;

type Place = (Register, i16);
const SPARE: Place = (STACK, -8);
const ARGUMENTS: Place = (STACK, -16);
const COUNTERS: Place = (STACK, -24);
const TASK: Place = (STACK, -32);
const ROOT: Place = (STACK, -40);
const NUMBER: Place = (STACK, -48);
/// Which of the call's files is being noted.
const TURN: Place = (STACK, -56);
const OWN_CGROUP: Place = (STACK, -64);

/// `watched` has two counters for each cgroup that is to be watched.
pub fn attach(watched: &Map, ring: &Map) -> io::Result<[Tracer; 2]> {
    let (types, table) = (&KernelTypes::read()?, table_of_calls()?);
    let writer = || {
        let record = Map::for_each_processor(TEXT as u32 + TEXT_BYTES + NAME_BYTES)?;
        io::Result::Ok(Writer { p: Program::default(), types, watched, ring, record })
    };
    let (mut calls, mut execs) = (writer()?, writer()?);
    calls.for_calls(&table)?;
    execs.for_execs()?;
    Ok([calls.p.trace(c"sys_exit", LICENSE)?, execs.p.trace(c"sched_process_exec", LICENSE)?])
}

/// A row for each file of each call: the purpose, and where the descriptor and the path are among
/// the registers.
fn table_of_calls() -> io::Result<Map> {
    let table = Map::array(12, MOST_CALLS * MOST_NAMED)?;
    let place = |argument: Option<usize>| argument.map_or(NO_ARGUMENT, |it| MACHINE.0[it]);
    for (numbers, files) in calls::all() {
        for (&(purpose, Naming { descriptor, path }), turn) in files.iter().zip(0..) {
            let row = [purpose as u32, place(descriptor), place(path)].map(u32::to_le_bytes);
            for &number in *numbers {
                let key = number as u32 * MOST_NAMED + turn;
                // SAFETY: these are the lengths that the map was made with.
                unsafe { table.set(&key.to_le_bytes(), row.as_flattened()) }?;
            }
        }
    }
    Ok(table)
}

struct Writer<'a> {
    p: Program,
    types: &'a KernelTypes,
    watched: &'a Map,
    ring: &'a Map,
    /// Where a record is put together, since the stack is too small.
    record: Map,
}

impl Writer<'_> {
    /// The tracepoint gives the caller's registers and the result.
    fn for_calls(&mut self, table: &Map) -> io::Result<()> {
        let (_, number, flags, is_32_bit) = MACHINE;
        self.begin();
        let info = self.types.offset("task_struct", "thread_info")?;
        self.p.read_wide(RESULT, TASK);
        self.fetch(RESULT, (RESULT, info + self.types.offset("thread_info", flags)?));
        self.p.apply(And, RESULT, is_32_bit);
        self.p.jump_unless(RESULT, 0, "foreign");
        self.p.read_wide(RESULT, ARGUMENTS);
        self.p.read_wide(FIRST, (RESULT, 8));
        // Such a call has looked at no file, and its arguments may lead nowhere.
        for error in [libc::EFAULT, libc::EBADF, libc::ENOSYS] {
            self.p.jump_if(FIRST, -error as u32, "end");
        }
        self.p.read_wide(RESULT, (RESULT, 0));
        self.p.write_wide(ARGUMENTS, RESULT);
        self.fetch(RESULT, (RESULT, number));
        self.p.write_wide(NUMBER, RESULT);
        // The numbers of x32's calls.
        self.p.apply(And, RESULT, 3 << 30);
        self.p.jump_if(RESULT, 1 << 30, "foreign");

        self.p.label("a file");
        self.p.read_wide(RESULT, NUMBER);
        self.p.apply(Multiply, RESULT, MOST_NAMED);
        self.p.read_wide(FIRST, TURN);
        self.p.add(RESULT, FIRST);
        self.p.write_wide(SPARE, RESULT);
        self.p.look_up(table, SPARE.1);
        self.p.jump_if_null(RESULT, "end");
        self.p.copy(ROW, RESULT);
        self.p.read(RESULT, (ROW, 0));
        self.p.jump_if(RESULT, 0, "end");
        self.p.write((RECORD, PURPOSE), RESULT);
        self.p.apply(Set, DESCRIPTOR, WORKING_FOLDER);
        self.fetch_argument(DESCRIPTOR, (ROW, 4), "has its descriptor");
        self.p.label("has its descriptor");
        self.p.write_constant((RECORD, LENGTH), 1);
        self.p.write_constant((RECORD, TEXT), 0);
        self.fetch_argument(PATH, (ROW, 8), "has its path");
        self.note(READ_USER_TEXT)?;

        self.p.label("foreign");
        self.count(FOREIGN);
        self.p.exit(0);
        Ok(())
    }

    /// The third thing that the tracepoint gives has the names of the file and of its interpreter.
    fn for_execs(&mut self) -> io::Result<()> {
        self.begin();
        self.p.label("a file");
        self.p.write_constant((RECORD, PURPOSE), Purpose::Open as u32);
        self.p.apply(Set, DESCRIPTOR, WORKING_FOLDER);
        self.p.read_wide(ROW, ARGUMENTS);
        self.p.read_wide(ROW, (ROW, 16));
        self.follow(PATH, ROW, ("linux_binprm", "filename"))?;
        self.p.read_wide(RESULT, TURN);
        self.p.jump_if_null(RESULT, "has its name");
        self.follow(PATH, ROW, ("linux_binprm", "interp"))?;
        self.p.label("has its name");
        self.note(READ_KERNEL_TEXT)
    }

    /// Ends at once for a process that isn't watched.
    fn begin(&mut self) {
        let p = &mut self.p;
        p.write_wide(ARGUMENTS, FIRST);
        p.call(CURRENT_CGROUP);
        p.write_wide(OWN_CGROUP, RESULT);
        p.look_up(self.watched, OWN_CGROUP.1);
        p.jump_if_null(RESULT, "end");
        p.write_wide(COUNTERS, RESULT);
        p.call(CURRENT_TASK);
        p.write_wide(TASK, RESULT);
        p.apply(Set, RESULT, 0);
        p.write_wide(TURN, RESULT);
        // Linux 6.1 forgets what it knew of a key, and must know the turn to see that the loop ends.
        p.write_wide(SPARE, RESULT);
        p.look_up(&self.record, SPARE.1);
        p.jump_if_null(RESULT, "end");
        p.copy(RECORD, RESULT);
        p.read_wide(RESULT, OWN_CGROUP);
        p.write_wide((RECORD, CGROUP), RESULT);
    }

    /// Sends the record of the file that [`PATH`] and [`DESCRIPTOR`] name, and goes on to the next.
    fn note(&mut self, read_text: u32) -> io::Result<()> {
        let p = &mut self.p;
        p.jump_if_null(PATH, "next");
        p.point(FIRST, (RECORD, TEXT));
        p.apply(Set, SECOND, PATH_BYTES);
        p.copy(THIRD, PATH);
        p.call(read_text);
        p.jump_if_above(RESULT, PATH_BYTES, "lost");
        p.write((RECORD, LENGTH), RESULT);
        p.jump_if_above(RESULT, 1, "has its path");
        // An empty path stands for an open file. That is old news, unless it is moved.
        p.jump_if(DESCRIPTOR, WORKING_FOLDER, "next");
        p.read(RESULT, (RECORD, PURPOSE));
        p.jump_unless(RESULT, Purpose::Move as u32, "next");

        p.label("has its path");
        self.p.read_wide(RESULT, TASK);
        self.follow(DENTRY, RESULT, ("task_struct", "fs"))?;
        let root = self.types.offset("fs_struct", "root")? + self.types.offset("path", "mnt")?;
        self.fetch(RESULT, (DENTRY, root));
        self.p.write_wide(ROOT, RESULT);
        self.follow_mount(RESULT, RESULT, "mnt_id")?;
        self.p.write((RECORD, ROOT_MOUNT), RESULT);
        self.p.read(RESULT, (RECORD, TEXT));
        self.p.apply(And, RESULT, 0xff);
        self.p.jump_if(RESULT, b'/'.into(), "send");
        self.find_start()?;
        self.add_folders()?;

        let p = &mut self.p;
        p.label("send");
        p.read(THIRD, (RECORD, LENGTH));
        p.jump_if_above(THIRD, TEXT_BYTES, "lost");
        p.apply(Add, THIRD, TEXT as u32);
        p.point_at_map(FIRST, self.ring);
        p.copy(SECOND, RECORD);
        p.apply(Set, Register(4), 0);
        p.call(SEND);
        p.jump_if_null(RESULT, "next");
        p.label("lost");
        self.count(LOST);
        let p = &mut self.p;
        p.label("next");
        p.read_wide(RESULT, TURN);
        p.apply(Add, RESULT, 1);
        p.write_wide(TURN, RESULT);
        p.jump_unless(RESULT, MOST_NAMED, "a file");
        p.label("end");
        p.exit(0);
        Ok(())
    }

    /// From the task's `fs_struct` in [`DENTRY`], gives the [`DENTRY`] and the [`MOUNT`] at which a
    /// relative path starts.
    fn find_start(&mut self) -> io::Result<()> {
        self.p.point(DENTRY, (DENTRY, self.types.offset("fs_struct", "pwd")?));
        self.p.jump_if(DESCRIPTOR, WORKING_FOLDER, "has its start");
        self.p.read_wide(RESULT, TASK);
        self.follow(RESULT, RESULT, ("task_struct", "files"))?;
        self.follow(RESULT, RESULT, ("files_struct", "fdt"))?;
        self.follow(RESULT, RESULT, ("fdtable", "fd"))?;
        self.p.apply(Multiply, DESCRIPTOR, 8);
        self.p.add(RESULT, DESCRIPTOR);
        self.fetch(RESULT, (RESULT, 0));
        // Another thread has closed it.
        self.p.jump_if_null(RESULT, "lost");
        self.p.point(DENTRY, (RESULT, self.types.offset("file", "f_path")?));
        self.p.label("has its start");
        self.follow(MOUNT, DENTRY, ("path", "mnt"))?;
        self.follow(DENTRY, DENTRY, ("path", "dentry"))
    }

    /// Adds the name of [`DENTRY`] to the text, and those above it up to the root.
    fn add_folders(&mut self) -> io::Result<()> {
        self.p.apply(Set, DEPTH, 0);
        self.p.label("a folder");
        self.p.apply(Add, DEPTH, 1);
        self.p.jump_if_above(DEPTH, MOST_DEPTH, "lost");
        self.follow(RESULT, MOUNT, ("vfsmount", "mnt_root"))?;
        self.p.jump_if_same(RESULT, DENTRY, "a mount's top");
        let name = self.types.offset("dentry", "d_name")? + self.types.offset("qstr", "name")?;
        self.fetch(THIRD, (DENTRY, name));
        let p = &mut self.p;
        p.read(RESULT, (RECORD, LENGTH));
        p.jump_if_above(RESULT, TEXT_BYTES, "lost");
        p.point(FIRST, (RECORD, TEXT));
        p.add(FIRST, RESULT);
        p.apply(Set, SECOND, NAME_BYTES);
        p.call(READ_KERNEL_TEXT);
        p.jump_if_above(RESULT, NAME_BYTES, "lost");
        p.read(FIRST, (RECORD, LENGTH));
        p.add(FIRST, RESULT);
        p.write((RECORD, LENGTH), FIRST);
        self.follow(RESULT, DENTRY, ("dentry", "d_parent"))?;
        self.p.jump_if_same(RESULT, DENTRY, "send");
        self.p.copy(DENTRY, RESULT);
        self.p.jump("a folder");

        self.p.label("a mount's top");
        self.p.read_wide(RESULT, ROOT);
        self.p.jump_if_same(RESULT, MOUNT, "send");
        self.follow_mount(DENTRY, MOUNT, "mnt_mountpoint")?;
        self.follow_mount(RESULT, MOUNT, "mnt_parent")?;
        self.p.point(RESULT, (RESULT, self.types.offset("mount", "mnt")?));
        self.p.jump_if_same(RESULT, MOUNT, "send");
        self.p.copy(MOUNT, RESULT);
        self.p.jump("a folder");
        Ok(())
    }

    fn count(&mut self, counter: i16) {
        self.p.read_wide(FIRST, COUNTERS);
        self.p.read(RESULT, (FIRST, counter));
        self.p.apply(Add, RESULT, 1);
        self.p.write((FIRST, counter), RESULT);
    }

    /// The argument whose place is at `place`. If the call has none, it jumps.
    fn fetch_argument(&mut self, to: Register, place: Place, otherwise: &'static str) {
        self.p.read(RESULT, place);
        self.p.jump_if(RESULT, NO_ARGUMENT, otherwise);
        self.p.read_wide(FIRST, ARGUMENTS);
        self.p.add(RESULT, FIRST);
        self.fetch(to, (RESULT, 0));
    }

    fn follow(&mut self, to: Register, from: Register, field: (&str, &str)) -> io::Result<()> {
        self.types.offset(field.0, field.1).map(|offset| self.fetch(to, (from, offset)))
    }

    /// A field of the `struct mount` around a `struct vfsmount`.
    fn follow_mount(&mut self, to: Register, from: Register, field: &str) -> io::Result<()> {
        let inner = self.types.offset("mount", "mnt")?;
        self.types.offset("mount", field).map(|offset| self.fetch(to, (from, offset - inner)))
    }

    /// 64 bits of the kernel's memory, or 0. It uses up the registers below 6.
    fn fetch(&mut self, to: Register, from: Place) {
        self.p.point(THIRD, from);
        self.p.point(FIRST, SPARE);
        self.p.apply(Set, SECOND, 8);
        self.p.call(READ_KERNEL);
        self.p.read_wide(to, SPARE);
    }
}
