//! The end of a service's output. It is in the agent's memory, so it forks with the service.

use std::collections::VecDeque;

use std::time::UNIX_EPOCH;

use forkspec_agent::protocol::{Lines, Output};

const KEPT_BYTES: usize = 8 << 20;
const KEPT_TIMES: usize = 4096;
const LINE_BYTES: usize = 2000;

#[derive(Default)]
pub struct Log {
    kept: VecDeque<u8>,
    /// Where each of the last writes began, and when.
    times: VecDeque<(u64, u64)>,
    pub written: u64,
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
        self.kept.drain(..excess.min(self.kept.len()));
        self.kept.extend(bytes);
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
        let (start, bytes) = self.bytes(since);
        let whole_lines = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        Output {
            text: String::from_utf8_lossy(bytes).into_owned(),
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
    fn says_how_much_is_gone_and_where_the_open_line_begins() {
        let mut log = Log::default();
        log.append(&vec![b'x'; KEPT_BYTES]);
        log.append(b"\nopen");
        let all = log.since(2);
        assert_eq!((all.text.len(), all.dropped), (KEPT_BYTES, 3));
        let rest = log.since(all.next_line);
        assert_eq!((rest.text.as_str(), rest.dropped, rest.next_line), ("open", 0, all.next_line));
    }
}
