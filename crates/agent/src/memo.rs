//! What an agent leaves for the next one, since it gets no warning of its end.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use forkspec_agent::options::Options;
use serde::{Deserialize, Serialize};

use forkspec_agent::dns::Resolver;

/// It lies at the start of the file that has the log, which leaves it this much room.
pub const ROOM: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    pub options: Options,
    pub resolver: Resolver,
    /// How many have been opened, so that no number is given twice.
    pub terminals: u32,
    pub has_started: bool,
}

impl Memo {
    pub fn load(store: &File) -> io::Result<Self> {
        let mut length = [0; 4];
        store.read_exact_at(&mut length, 0)?;
        let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
        store.read_exact_at(&mut bytes, length.len() as u64)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub fn save(&self, store: &File) -> io::Result<()> {
        let bytes = serde_json::to_vec(self)?;
        if bytes.len() as u64 + 4 > ROOM {
            return Err(io::Error::other("the container has too many names"));
        }
        store.write_all_at(&[&(bytes.len() as u32).to_ne_bytes()[..], &bytes].concat(), 0)
    }
}
