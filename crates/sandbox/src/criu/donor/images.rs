//! Turns whole images into those that ask a donor for their larger mappings, and back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::plan::{DonorPlan, SharedMapping};
use crate::criu::images::{DumpedMapping, Pagemap, edit_mappings};
use crate::criu::pages::DumpedMemory;
use crate::criu::preloads::order::MARK;

/// Images of processes' mappings, by their ids.
pub type Unedited = BTreeMap<i32, Vec<u8>>;

/// Writes an image's content.
pub type Content<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;
/// Is given an image's name and content.
pub trait SaveImage: FnMut(&Path, Content) -> io::Result<()> {}
impl<F: FnMut(&Path, Content) -> io::Result<()>> SaveImage for F {}

pub fn mappings_file(images: &Path, process: i32) -> PathBuf {
    images.join(format!("mm-{process}.img"))
}

/// Edits the images of the mappings, and gives them as they were.
pub fn ask_donor(plan: &DonorPlan, from: &Path, into: &Path) -> io::Result<Unedited> {
    let edit = |(&id, mappings): (&i32, &Vec<SharedMapping>)| {
        let unedited = fs::read(mappings_file(from, id))?;
        let edited = edit_mappings(&unedited, |mapping| {
            let found = mappings.binary_search_by_key(&mapping.start, |it| it.mapping.start);
            let shared = Some(&mappings[found.ok()?]).filter(|it| it.mapping == mapping)?;
            Some(request(shared, id).into())
        })?;
        fs::write(mappings_file(into, id), edited).map(|()| (id, unedited))
    };
    plan.processes.iter().map(edit).collect()
}

/// Makes CRIU ask its C library for this mapping, as it does for a stack that touches the
/// mapping below. That one is empty here, and of no kind. The flags never reach the kernel.
/// With a file of its own, CRIU doesn't take it for a copy of its parent's mapping.
fn request(shared: &SharedMapping, process: i32) -> [DumpedMapping; 2] {
    let DumpedMapping { start, fd, .. } = shared.mapping;
    let (offset, flags) = (shared.place(start) + MARK, libc::MAP_PRIVATE | libc::MAP_GROWSDOWN);
    [
        DumpedMapping { start, end: start, fd, ..DumpedMapping::default() },
        DumpedMapping { offset, file: process as u64, flags: flags as u32, ..shared.mapping },
    ]
}

/// Makes `into` a set of images without the pages that the donor holds.
pub fn strip(plan: &DonorPlan, whole: &Path, into: &Path) -> io::Result<()> {
    fs::create_dir_all(into)?;
    ask_donor(plan, whole, into)?;
    for (&id, mappings) in &plan.processes {
        let pagemap = Pagemap::read(whole, id)?;
        let ends = [0].into_iter().chain(mappings.iter().map(|shared| shared.mapping.end));
        let starts = mappings.iter().map(|shared| shared.mapping.start).chain([u64::MAX]);
        let between = ends.zip(starts).flat_map(|(end, start)| pagemap.runs_within(end..start));
        let kept: Vec<_> = between.collect();
        fs::write(Pagemap::file(into, id), pagemap.encode(&kept))?;
        let name = &pagemap.pages_file;
        let (mut from, mut to) = (File::open(whole.join(name))?, File::create(into.join(name))?);
        for runs in kept.chunk_by(|a, b| a.offset + a.length == b.offset) {
            from.seek(SeekFrom::Start(runs[0].offset))?;
            io::copy(&mut (&mut from).take(runs.iter().map(|run| run.length).sum()), &mut to)?;
        }
    }
    link_the_rest(whole, into)
}

/// Gives the images of those processes as they would be without a donor.
pub fn make_whole(
    memory: &DumpedMemory,
    unedited: &Unedited,
    mut save: impl SaveImage,
) -> io::Result<()> {
    let here = Path::new("");
    for (&id, mappings) in unedited {
        let pages = memory.of(id)?;
        let pagemap = pages.pagemap.encode(&Vec::from_iter(pages.runs()));
        save(&mappings_file(here, id), &|file| file.write_all(mappings))?;
        save(&Pagemap::file(here, id), &|file| file.write_all(&pagemap))?;
        save(pages.pagemap.pages_file.as_ref(), &|file| pages.write_to(file))?;
    }
    Ok(())
}

pub fn link_the_rest(images: &Path, into: &Path) -> io::Result<()> {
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
