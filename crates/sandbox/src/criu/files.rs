//! Reads and edits CRIU's image of a container's open files. The numbers are CRIU's.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use prost::Message;

use super::images::{HEADER, edit_field, entries, put, unknown};

const EVENTFD_FIELD: u32 = 8;
const UNIX_SOCKET_FIELD: u32 = 16;

#[derive(prost::Message)]
struct Tables {
    #[prost(uint32, tag = "2")]
    descriptors: u32,
}

#[derive(prost::Message)]
struct Descriptor {
    #[prost(uint32, tag = "1")]
    file: u32,
    #[prost(int32, tag = "4")]
    number: i32,
}

#[derive(prost::Message)]
struct Identity {
    #[prost(uint32, tag = "2")]
    id: u32,
}

#[derive(prost::Message)]
pub struct OpenFile {
    #[prost(message, optional, tag = "13")]
    pub inotify: Option<Inotify>,
    #[prost(message, optional, tag = "16")]
    pub unix_socket: Option<UnixSocket>,
}

#[derive(prost::Message)]
pub struct Inotify {
    #[prost(message, repeated, tag = "5")]
    pub watches: Vec<Watch>,
}

#[derive(prost::Message)]
pub struct Watch {
    #[prost(uint32, tag = "3")]
    pub mask: u32,
    #[prost(message, required, tag = "7")]
    pub target: Target,
}

#[derive(prost::Message)]
pub struct Target {
    #[prost(bytes, tag = "4")]
    pub path: Vec<u8>,
}

/// In an edit, only the fields that are set change.
#[derive(Clone, prost::Message)]
pub struct UnixSocket {
    #[prost(uint32, optional, tag = "7")]
    pub backlog: Option<u32>,
    /// A path ends in a zero byte.
    #[prost(bytes, optional, tag = "11")]
    pub name: Option<Vec<u8>>,
    /// What a relative name starts from.
    #[prost(bytes, optional, tag = "14")]
    pub folder: Option<Vec<u8>>,
    #[prost(bool, optional, tag = "15")]
    pub is_deleted: Option<bool>,
}

#[derive(Clone, prost::Message)]
struct Eventfd {
    #[prost(uint64, required, tag = "4")]
    count: u64,
}

/// Its methods take a process's id in the container, and one of its descriptors.
pub struct FilesImage {
    folder: PathBuf,
    header: Vec<u8>,
    entries: Vec<Vec<u8>>,
    /// Places in `entries`, by the files' ids.
    places: HashMap<u32, usize>,
    is_edited: bool,
}

impl FilesImage {
    /// `folder` holds a container's dump.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let bytes = fs::read(folder.join("files.img"))?;
        let entries: Vec<_> = entries(&bytes)?.into_iter().map(<[u8]>::to_vec).collect();
        let mut places = HashMap::new();
        for (place, entry) in entries.iter().enumerate() {
            places.insert(Identity::decode(&entry[..])?.id, place);
        }
        let header = bytes[..HEADER].to_vec();
        Ok(Self { folder: folder.into(), header, entries, places, is_edited: false })
    }

    pub fn file(&self, process: i32, fd: i32) -> io::Result<OpenFile> {
        Ok(OpenFile::decode(&self.entries[self.place(process, fd)?][..])?)
    }

    pub fn set_eventfd_count(&mut self, process: i32, fd: i32, count: u32) -> io::Result<()> {
        self.edit(self.place(process, fd)?, EVENTFD_FIELD, Eventfd { count: count.into() })
    }

    pub fn edit_unix_socket(&mut self, process: i32, fd: i32, new: UnixSocket) -> io::Result<()> {
        self.edit(self.place(process, fd)?, UNIX_SOCKET_FIELD, new)
    }

    pub fn save(self) -> io::Result<()> {
        if !self.is_edited {
            return Ok(());
        }
        let mut bytes = self.header;
        self.entries.iter().for_each(|entry| put(&mut bytes, entry));
        fs::write(self.folder.join("files.img"), bytes)
    }

    fn place(&self, process: i32, fd: i32) -> io::Result<usize> {
        let ids = fs::read(self.folder.join(format!("ids-{process}.img")))?;
        let table = Tables::decode(*entries(&ids)?.first().ok_or_else(unknown)?)?.descriptors;
        for entry in entries(&fs::read(self.folder.join(format!("fdinfo-{table}.img")))?)? {
            let descriptor = Descriptor::decode(entry)?;
            if descriptor.number == fd {
                return self.places.get(&descriptor.file).copied().ok_or_else(unknown);
            }
        }
        Err(unknown())
    }

    fn edit(&mut self, place: usize, field: u32, new: impl Message + Clone) -> io::Result<()> {
        let edited = edit_field(&self.entries[place], field, |_| Ok(Some(vec![new.clone()])))?;
        (self.entries[place], self.is_edited) = (edited, true);
        Ok(())
    }
}
