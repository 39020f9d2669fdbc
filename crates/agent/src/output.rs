//! A service's output. Its end is in a file in memory, and the rest in a file of the container, so
//! it forks with the service. None of it is in the agent, which may be killed at any moment.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use forkspec_agent::protocol::{Lines, Output};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::pipe::{SpliceFlags, splice};

use crate::memo;
use crate::process::Pipe;

const KEPT_BYTES: u64 = 8 << 20;
/// Past this much in all, only the end is kept.
const WHOLE_BYTES: u64 = 128 << 20;
const FILE: &str = "/.forkspec/output";
const KEPT_TIMES: u64 = 4096;
const LINE_BYTES: usize = 2000;

// Places in the store.
/// Two numbers: the first byte that is still in the store, and how many writes there have been.
const COUNTS: u64 = memo::ROOM;
/// A ring with two numbers for each of the last writes: where it began, and when.
const TIMES: u64 = COUNTS + 16;
/// Where the output would begin, if none had been put away.
const BYTES: u64 = memo::ROOM + (1 << 20);

pub struct Log {
    store: File,
    /// Holds all that came before `first`, unless some of that is lost.
    file: PathBuf,
    first: u64,
    writes: u64,
    pub written: u64,
}

impl Log {
    /// Goes on where the last agent left it.
    pub fn open(store: File) -> io::Result<Self> {
        let length = store.metadata()?.len().max(BYTES);
        store.set_len(length)?;
        let (file, written) = (FILE.into(), length - BYTES);
        let log = Self { store, file, first: 0, writes: 0, written };
        let (first, writes) = log.pairs(COUNTS, 1)[0];
        Ok(Self { first, writes, ..log })
    }

    /// Takes all that has been written so far, and no more: a writer may never pause. The kernel
    /// moves it, so a service's last words are either in the pipe or in the store.
    pub fn drain(&mut self, pipe: &mut Pipe) {
        let waiting = rustix::io::ioctl_fionread(&*pipe).unwrap_or(0) as usize;
        if waiting > 0 {
            self.note_time();
        }
        let mut at = BYTES + self.written;
        let moved =
            splice(&*pipe, None, &self.store, Some(&mut at), waiting.max(1), SpliceFlags::NONBLOCK);
        pipe.open = moved != Ok(0);
        self.grow(moved.unwrap_or(0));
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.note_time();
        if self.store.write_all_at(bytes, BYTES + self.written).is_ok() {
            self.grow(bytes.len());
        }
    }

    fn note_time(&mut self) {
        let now = forkspec_agent::clock::real(libc::CLOCK_REALTIME).as_micros() as u64;
        self.put(TIMES + self.writes % KEPT_TIMES * 16, (self.written, now));
        self.writes += 1;
        self.put(COUNTS, (self.first, self.writes));
    }

    fn grow(&mut self, count: usize) {
        self.written += count as u64;
        if self.written - self.first <= KEPT_BYTES {
            return;
        }
        // More than it must, so that the file isn't opened for each line.
        let first = self.written - KEPT_BYTES + KEPT_BYTES / 16;
        if self.put_away(first).is_err() {
            let _ = fs::remove_file(&self.file);
        }
        self.first = first;
        self.put(COUNTS, (first, self.writes));
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(&self.store, punch, BYTES, first);
    }

    /// The file is not kept open, so a snapshot needn't know of it.
    fn put_away(&self, until: u64) -> io::Result<()> {
        if self.written > WHOLE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = File::options().write(true).create(self.first == 0).mode(0o600).open(&self.file);
        file?.write_all_at(&self.read(BYTES + self.first, until - self.first), self.first)
    }

    fn put(&self, at: u64, (one, other): (u64, u64)) {
        let _ = self.store.write_all_at([one, other].map(u64::to_ne_bytes).as_flattened(), at);
    }

    fn read(&self, at: u64, count: u64) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        let _ = self.store.read_exact_at(&mut bytes, at);
        bytes
    }

    fn pairs(&self, at: u64, count: u64) -> Vec<(u64, u64)> {
        let number = |bytes: &[u8]| u64::from_ne_bytes(bytes.try_into().unwrap_or_default());
        let bytes = self.read(at, count * 16);
        bytes.chunks(16).map(|pair| (number(&pair[..8]), number(&pair[8..]))).collect()
    }

    /// The bytes from `since` up to those in the store.
    fn earlier(&self, since: u64) -> io::Result<Vec<u8>> {
        let file = File::open(&self.file)?;
        let mut bytes = vec![0; (self.first - since) as usize];
        file.read_exact_at(&mut bytes, since).map(|()| bytes)
    }

    fn kept(&self, since: u64) -> Vec<u8> {
        let start = since.clamp(self.first, self.written);
        self.read(BYTES + start, self.written - start)
    }

    pub fn lines(&self, since: u64, most: usize) -> Lines {
        let (mut offset, mut found, kept) = (self.written, Vec::new(), self.kept(since));
        let mut lines = kept.split_inclusive(|&byte| byte == b'\n').rev();
        for line in lines.by_ref().take(most) {
            offset -= line.len() as u64;
            let cut = if line.len() > LINE_BYTES { "…" } else { "" };
            let text = String::from_utf8_lossy(&line[..line.len().min(LINE_BYTES)]);
            found.push((offset, format!("{}{cut}", text.trim_end())));
        }
        let omitted = lines.count();
        let mut times = self.pairs(TIMES, self.writes.min(KEPT_TIMES));
        times.sort_unstable();
        let time = |offset| {
            let write = times.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
            times.get(write).map_or(0, |&(_, time)| time)
        };
        Lines {
            last: found.into_iter().rev().map(|(offset, text)| (time(offset), text)).collect(),
            omitted,
        }
    }

    pub fn since(&self, since: u64) -> Output {
        let earlier = (since < self.first).then(|| self.earlier(since).ok()).flatten();
        let mut bytes = earlier.unwrap_or_default();
        bytes.extend(self.kept(since));
        let start = self.written - bytes.len() as u64;
        let whole_lines = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        Output {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            dropped: start.saturating_sub(since),
            next_line: start + whole_lines as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty() -> Log {
        Log::open(tempfile::tempfile().unwrap()).unwrap()
    }

    #[test]
    fn gives_the_last_lines_with_the_time_of_their_first_byte() {
        let mut log = empty();
        log.append(b"one\ntwo\nthr");
        std::thread::sleep(std::time::Duration::from_millis(1));
        // The next agent goes on, with what waits in the pipe.
        let (mut log, (mut pipe, writer)) = (Log::open(log.store).unwrap(), Pipe::new().unwrap());
        rustix::io::write(writer, b"ee\nfour").unwrap();
        log.drain(&mut pipe);
        let Lines { last, omitted } = log.lines(0, 3);
        assert_eq!(
            (last.iter().map(|line| line.1.as_str()).collect::<Vec<_>>(), omitted),
            (vec!["two", "three", "four"], 1)
        );
        assert!(last[0].0 == last[1].0 && last[1].0 < last[2].0);
    }

    #[test]
    fn what_memory_cant_hold_comes_back_from_the_file_or_is_counted_as_gone() {
        let file = std::env::temp_dir().join(format!("forkspec-output-{}", std::process::id()));
        let mut log = Log { file: file.clone(), ..empty() };
        const KEPT_BYTES: usize = super::KEPT_BYTES as usize;
        log.append(b"a first line\n");
        log.append(&vec![b'x'; KEPT_BYTES - 13]);
        log.append(b"\nopen");
        let all = log.since(2);
        assert_eq!((&all.text[..5], all.text.len(), all.dropped), ("first", KEPT_BYTES + 3, 0));
        fs::remove_file(file).unwrap();
        let end = log.since(2);
        assert!(end.dropped > 0 && end.dropped as usize + end.text.len() == KEPT_BYTES + 3);
        let rest = log.since(all.next_line);
        assert_eq!((rest.text.as_str(), rest.dropped, rest.next_line), ("open", 0, all.next_line));
    }
}
