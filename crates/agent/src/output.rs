//! A service's output. Its end is in the agent's memory, and the rest in a file of the container, so
//! it forks with the service.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use forkspec_agent::protocol::{Lines, Output};

const KEPT_BYTES: usize = 8 << 20;
/// Past this much in all, only the end is kept.
const WHOLE_BYTES: u64 = 128 << 20;
const FILE: &str = "/.forkspec/output";
const KEPT_TIMES: usize = 4096;
const LINE_BYTES: usize = 2000;

pub struct Log {
    /// Holds all that came before `kept`, unless some of that is lost.
    file: Option<PathBuf>,
    kept: VecDeque<u8>,
    /// Where each of the last writes began, and when.
    times: VecDeque<(u64, u64)>,
    pub written: u64,
}

impl Default for Log {
    fn default() -> Self {
        Self { file: Some(FILE.into()), kept: [].into(), times: [].into(), written: 0 }
    }
}

impl Log {
    pub fn append(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        if self.times.len() == KEPT_TIMES {
            self.times.pop_front();
        }
        self.times
            .push_back((self.written, UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64));
        self.written += bytes.len() as u64;
        let excess = (self.kept.len() + bytes.len()).saturating_sub(KEPT_BYTES);
        let first = self.written - (self.kept.len() + bytes.len()) as u64;
        if excess > 0 {
            // More than it must, so that the file isn't opened for each line.
            let count = (excess + KEPT_BYTES / 16).min(self.kept.len());
            let oldest: Vec<_> = self.kept.drain(..count).collect();
            if self.put_away(&oldest, first).is_err() {
                self.file.take().map(fs::remove_file);
            }
        }
        self.kept.extend(bytes);
    }

    /// The file is not kept open, so a snapshot needn't know of it.
    fn put_away(&self, bytes: &[u8], at: u64) -> io::Result<()> {
        let path = self.file.as_ref().filter(|_| self.written <= WHOLE_BYTES);
        let path = path.ok_or(io::ErrorKind::FileTooLarge)?;
        File::options().write(true).create(at == 0).mode(0o600).open(path)?.write_all_at(bytes, at)
    }

    /// The bytes from `since` up to `first`, where those in memory begin.
    fn earlier(&self, since: u64, first: u64) -> io::Result<Vec<u8>> {
        let file = File::open(self.file.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        let mut bytes = vec![0; (first - since) as usize];
        file.read_exact_at(&mut bytes, since).map(|()| bytes)
    }

    /// Also gives where they begin.
    fn bytes(&mut self, since: u64) -> (u64, &[u8]) {
        let first = self.written - self.kept.len() as u64;
        let start = since.clamp(first, self.written);
        (start, &self.kept.make_contiguous()[(start - first) as usize..])
    }

    pub fn lines(&mut self, since: u64, most: usize) -> Lines {
        let (mut offset, mut found) = (self.written, Vec::new());
        let mut lines = self.bytes(since).1.split_inclusive(|&byte| byte == b'\n').rev();
        for line in lines.by_ref().take(most) {
            offset -= line.len() as u64;
            let cut = if line.len() > LINE_BYTES { "…" } else { "" };
            let text = String::from_utf8_lossy(&line[..line.len().min(LINE_BYTES)]);
            found.push((offset, format!("{}{cut}", text.trim_end())));
        }
        let omitted = lines.count();
        let time = |offset| {
            let write = self.times.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
            self.times.get(write).map_or(0, |&(_, time)| time)
        };
        Lines {
            last: found.into_iter().rev().map(|(offset, text)| (time(offset), text)).collect(),
            omitted,
        }
    }

    pub fn since(&mut self, since: u64) -> Output {
        let first = self.written - self.kept.len() as u64;
        let earlier = (since < first).then(|| self.earlier(since, first).ok()).flatten();
        let mut bytes = earlier.unwrap_or_default();
        bytes.extend(self.bytes(since).1);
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

    #[test]
    fn gives_the_last_lines_with_the_time_of_their_first_byte() {
        let mut log = Log::default();
        log.append(b"one\ntwo\nthr");
        std::thread::sleep(std::time::Duration::from_millis(1));
        log.append(b"ee\nfour");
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
        let mut log = Log { file: Some(file.clone()), ..Log::default() };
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
