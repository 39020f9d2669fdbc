//! Decides which memory a donor holds and where, and writes the images that ask for it.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::criu::images::{DumpedMapping, PageRun, Pagemap, edit_mappings};
use crate::criu::preloads::order::{HUGE_PAGE, MARK};

/// Far from where the kernel puts CRIU's own program, heap and libraries.
const BASE: u64 = 1 << 44;
/// A mapping with less in it is copied as fast as it is moved.
const LEAST_BYTES: u64 = 128 << 10;
/// A huge page's holes count as memory from then on.
const DENSE_BYTES: u64 = HUGE_PAGE / 8 * 7;

/// CRIU's marks for a regular, private, anonymous mapping, and for the one that `brk` moves.
const PLAIN: u32 = 1 | 1 << 9;
const HEAP: u32 = 1 << 5;
const ANONYMOUS: u32 = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u32;
const READ_WRITE: u32 = (libc::PROT_READ | libc::PROT_WRITE) as u32;

pub struct DonorPlan {
    pub processes: Vec<DumpedProcess>,
}

pub struct DumpedProcess {
    pid: u64,
    mm: Vec<u8>,
    pub pagemap: Pagemap,
    /// In the order of their addresses in the process.
    pub mappings: Vec<SharedMapping>,
}

/// A whole mapping: the kernel can't join two pieces, and `mremap` fails across a seam.
pub struct SharedMapping {
    pub mapping: DumpedMapping,
    /// Its address in the donor.
    pub place: u64,
    bytes: u64,
}

impl DonorPlan {
    pub fn read(images: &Path) -> io::Result<Self> {
        let mut processes = Vec::new();
        for entry in fs::read_dir(images)? {
            let name = entry?.file_name();
            let pid = name.to_str().and_then(|name| name.strip_prefix("mm-")?.strip_suffix(".img"));
            if let Some(pid) = pid.and_then(|pid| pid.parse().ok()) {
                processes.push(DumpedProcess::read(images, pid)?);
            }
        }
        processes.retain(|process| !process.mappings.is_empty());
        // Side by side and the fullest first, small mappings share huge pages. Every process that
        // CRIU makes inherits all of them, which is nearly free only for huge pages.
        let mut mappings: Vec<_> =
            processes.iter_mut().flat_map(|each| &mut each.mappings).collect();
        mappings.sort_by_key(|shared| {
            (shared.mapping.protection, shared.mapping.flags, shared.length() * 64 / shared.bytes)
        });
        let mut next = BASE;
        for shared in mappings {
            shared.place = next;
            next += shared.length();
        }
        Ok(Self { processes })
    }

    pub fn bytes(&self) -> u64 {
        self.mappings().map(|shared| shared.bytes).sum()
    }

    pub fn mappings(&self) -> impl Iterator<Item = &SharedMapping> {
        self.processes.iter().flat_map(|process| &process.mappings)
    }

    /// The addresses in the donor that are worth a huge page.
    pub fn dense_blocks(&self) -> Vec<u64> {
        let mut filled = BTreeMap::<u64, u64>::new();
        for run in self.processes.iter().flat_map(DumpedProcess::given) {
            let first = run.address / HUGE_PAGE * HUGE_PAGE;
            for block in (first..run.end()).step_by(HUGE_PAGE as usize) {
                *filled.entry(block).or_default() +=
                    run.within(block..block + HUGE_PAGE).map_or(0, |part| part.length);
            }
        }
        filled.retain(|_, bytes| *bytes >= DENSE_BYTES);
        filled.into_keys().collect()
    }

    /// Makes `into` a set of images without the pages that the donor holds.
    pub fn write(&self, images: &Path, into: &Path) -> io::Result<()> {
        fs::create_dir_all(into)?;
        self.processes.iter().try_for_each(|process| process.write(images, into))?;
        for entry in fs::read_dir(images)? {
            let entry = entry?;
            let (from, to) = (entry.path(), into.join(entry.file_name()));
            // A symbolic link would lead nowhere once CRIU has changed its root.
            if entry.file_type()?.is_file() && !to.exists() && fs::hard_link(&from, &to).is_err() {
                fs::copy(from, to)?;
            }
        }
        Ok(())
    }
}

impl DumpedProcess {
    fn read(images: &Path, pid: u64) -> io::Result<Self> {
        let mm = fs::read(images.join(format!("mm-{pid}.img")))?;
        let pagemap = Pagemap::decode(&fs::read(images.join(format!("pagemap-{pid}.img")))?)?;
        let listed: u64 = pagemap.runs.iter().map(|run| run.length).sum();
        // As with a CRIU that compresses pages, or on a machine with larger ones.
        if images.join(&pagemap.pages_file).metadata()?.len() != listed {
            return Err(io::Error::other("a file of pages isn't as long as its list says"));
        }
        let mut mappings = Vec::new();
        edit_mappings(&mm, |mapping| {
            let is_plain = mapping.status & !HEAP == PLAIN
                && mapping.flags & !(libc::MAP_NORESERVE as u32) == ANONYMOUS
                && mapping.protection & READ_WRITE == READ_WRITE;
            let bytes = pagemap.runs_within(mapping.start..mapping.end).map(|run| run.length).sum();
            if is_plain && bytes >= LEAST_BYTES {
                mappings.push(SharedMapping { mapping, place: 0, bytes });
            }
            None
        })?;
        Ok(Self { pid, mm, pagemap, mappings })
    }

    /// What the donor holds for it, with the addresses that it has there.
    pub fn given(&self) -> impl Iterator<Item = PageRun> {
        self.mappings.iter().flat_map(|shared| {
            self.pagemap.runs_within(shared.mapping.start..shared.mapping.end).map(|mut run| {
                run.address = shared.place + (run.address - shared.mapping.start);
                run
            })
        })
    }

    fn write(&self, images: &Path, into: &Path) -> io::Result<()> {
        let mappings: HashMap<_, _> =
            self.mappings.iter().map(|shared| (shared.mapping.start, shared)).collect();
        let mm = edit_mappings(&self.mm, |mapping| {
            let shared = mappings.get(&mapping.start).filter(|shared| shared.mapping == mapping)?;
            Some(shared.request(self.pid).into())
        })?;
        fs::write(into.join(format!("mm-{}.img", self.pid)), mm)?;

        let ends = [0].into_iter().chain(self.mappings.iter().map(|shared| shared.mapping.end));
        let starts = self.mappings.iter().map(|shared| shared.mapping.start).chain([u64::MAX]);
        let between =
            ends.zip(starts).flat_map(|(end, start)| self.pagemap.runs_within(end..start));
        let kept: Vec<_> = between.collect();
        fs::write(into.join(format!("pagemap-{}.img", self.pid)), self.pagemap.encode(&kept))?;
        let name = &self.pagemap.pages_file;
        let (mut from, mut to) = (File::open(images.join(name))?, File::create(into.join(name))?);
        for runs in kept.chunk_by(|a, b| a.offset + a.length == b.offset) {
            from.seek(SeekFrom::Start(runs[0].offset))?;
            io::copy(&mut (&mut from).take(runs.iter().map(|run| run.length).sum()), &mut to)?;
        }
        Ok(())
    }
}

impl SharedMapping {
    pub fn length(&self) -> u64 {
        self.mapping.end - self.mapping.start
    }

    /// Makes CRIU ask its C library for this mapping, as it does for a stack that touches the
    /// mapping below. That one is empty here, and of no kind. The flags never reach the kernel.
    /// With a file of its own, CRIU doesn't take it for a copy of its parent's mapping.
    fn request(&self, pid: u64) -> [DumpedMapping; 2] {
        let DumpedMapping { start, fd, .. } = self.mapping;
        let flags = (libc::MAP_PRIVATE | libc::MAP_GROWSDOWN) as u32;
        [
            DumpedMapping { start, end: start, fd, ..DumpedMapping::default() },
            DumpedMapping { offset: self.place + MARK, file: pid, flags, ..self.mapping },
        ]
    }
}
