//! The file `covmeta.*`, which a program writes as it starts: what each of its counters stands for.

use crate::bytes::Bytes;

const MAGIC_AND_VERSION: &[u8] = b"\0cvm\x01\0\0\0";
const PER_BLOCK: u8 = 1;

pub struct Meta {
    /// In the order in which they start, so the main one is last. Counters name them by this.
    pub(super) packages: Vec<Package>,
}

pub(super) struct Package {
    pub path: String,
    pub module: String,
    /// Of its description, which the program holds too.
    pub hash: [u8; 16],
    pub functions: Vec<Function>,
}

/// It includes the function literals in it.
pub(super) struct Function {
    pub name: String,
    /// Its package's path and its file's name, or else a path as the build saw it.
    pub file: String,
    pub blocks: Vec<Block>,
}

/// Places are a line and a column in bytes, both from 1.
pub(super) struct Block {
    pub start: (u32, u32),
    pub end: (u32, u32),
    pub statements: u32,
}

impl Meta {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let header =
            bytes.strip_prefix(MAGIC_AND_VERSION).ok_or("it is in an unknown format of Go's")?;
        let packages = packages(Bytes(header), bytes).ok_or("it is damaged")?;
        Ok(Self { packages })
    }

    pub(super) fn function(&self, package: u32, function: u32) -> Option<&Function> {
        self.packages.get(package as usize)?.functions.get(function as usize)
    }
}

fn packages(mut header: Bytes, file: &[u8]) -> Option<Vec<Package>> {
    let (_length, count) = (header.le64()?, header.le64()?);
    let [.., granularity] = header.array::<26>()?;
    header.take(6).filter(|_| granularity == PER_BLOCK && count > 0)?;
    let offsets: Vec<_> = (0..count).map(|_| header.le64()).collect::<Option<_>>()?;
    let package =
        |offset: u64| Package::read(file.get(offset as usize..)?.get(..header.le64()? as usize)?);
    offsets.into_iter().map(package).collect()
}

impl Package {
    fn read(blob: &[u8]) -> Option<Self> {
        let mut bytes = Bytes(blob.get(8..)?);
        let (path, module, hash) = (bytes.le32()?, bytes.le32()?, bytes.array()?);
        bytes.take(8)?;
        let offsets: Vec<_> = (0..bytes.le32()?).map(|_| bytes.le32()).collect::<Option<_>>()?;
        let count = bytes.varint()?;
        let text = |_| bytes.varint().and_then(|length| bytes.take(length as usize));
        let texts: Vec<_> = (0..count).map(text).collect::<Option<_>>()?;
        let text = |index: u32| Some(String::from_utf8_lossy(texts.get(index as usize)?).into());
        let function = |offset: u32| {
            let mut bytes = Bytes(blob.get(offset as usize..)?);
            let mut next = || bytes.varint();
            let (count, name, file) = (next()?, text(next()?)?, text(next()?)?);
            let block = |_| {
                let (start, end) = ((next()?, next()?), (next()?, next()?));
                Some(Block { start, end, statements: next()? })
            };
            Some(Function { name, file, blocks: (0..count).map(block).collect::<Option<_>>()? })
        };
        let functions = offsets.into_iter().map(function).collect::<Option<_>>()?;
        Some(Self { path: text(path)?, module: text(module)?, hash, functions })
    }
}
