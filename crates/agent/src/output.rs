//! The end of a service's output. It is in the agent's memory, so it forks with the service.

use std::collections::VecDeque;

use forkspec_agent::protocol::Output;

const KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Log {
    kept: VecDeque<u8>,
    pub written: u64,
}

impl Log {
    pub fn append(&mut self, bytes: &[u8]) {
        self.written += bytes.len() as u64;
        let excess = (self.kept.len() + bytes.len()).saturating_sub(KEPT_BYTES);
        self.kept.drain(..excess.min(self.kept.len()));
        self.kept.extend(bytes);
    }

    pub fn since(&self, since: u64) -> Output {
        let first = self.written - self.kept.len() as u64;
        let start = since.clamp(first, self.written);
        let bytes: Vec<u8> = self.kept.range((start - first) as usize..).copied().collect();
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
