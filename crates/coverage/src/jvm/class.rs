//! Reads of a class file what others can learn without loading it. Its version doesn't matter.

use sha2::{Digest, Sha256};

use crate::artifact::{Hash, add};
use crate::bytes::Bytes;

const SYNTHETIC: usize = 0x1000;
const MOST_NESTING: u32 = 32;

pub(super) struct Class {
    pub name: String,
    /// Its source's name. Empty if the compiler left that out.
    pub file: String,
    /// Of its members, constants and annotations, which compilers and scanners such as Spring's
    /// read. None if a function's body defines it, and it has no annotation.
    pub declarations: Option<Hash>,
}

struct Reader<'a> {
    /// The bytes of each constant, after its tag.
    pool: Vec<&'a [u8]>,
    hasher: Sha256,
}

impl Class {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Bytes(bytes.strip_prefix(b"\xca\xfe\xba\xbe")?.get(4..)?);
        let mut reader = Reader { pool: pool(&mut bytes)?, hasher: Sha256::new() };
        add(&mut reader.hasher, bytes.take(2)?);
        // A module's description is never loaded as a class, so it counts as a resource.
        let name = reader.constant(&mut bytes).filter(|name| *name != b"module-info")?;
        reader.constant(&mut bytes)?;
        (0..bytes.be16()?).try_for_each(|_| reader.constant(&mut bytes).map(drop))?;
        for _fields_then_methods in 0..2 {
            (0..bytes.be16()?).try_for_each(|_| reader.member(&mut bytes))?;
        }
        let attributes = reader.attributes(&mut bytes)?;
        let find = |name: &[u8]| attributes.iter().find(|it| it.0 == name).map(|it| it.1);
        let file = find(b"SourceFile").and_then(|it| reader.pool.get(Bytes(it).be16()?).copied());
        let is_hidden = find(b"EnclosingMethod").is_some()
            && !attributes.iter().any(|(name, _)| name.ends_with(b"isibleAnnotations"));
        Some(Self {
            name: String::from_utf8_lossy(name).into(),
            file: String::from_utf8_lossy(file.unwrap_or_default()).into(),
            declarations: (!is_hidden).then(|| reader.hasher.finalize().into()),
        })
    }
}

/// A class or a string gets the bytes of its text, so that no constant depends on its place.
fn pool<'a>(bytes: &mut Bytes<'a>) -> Option<Vec<&'a [u8]>> {
    let (count, mut pool, mut named) = (bytes.be16()?, vec![&[][..]], Vec::new());
    while pool.len() < count {
        let tag = bytes.byte()?;
        let length = match tag {
            1 => bytes.be16()?,
            7 | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            3 | 4 | 9..=12 | 17 | 18 => 4,
            5 | 6 => 8,
            _ => return None,
        };
        named.extend(matches!(tag, 7 | 8).then_some(pool.len()));
        pool.push(bytes.take(length)?);
        pool.extend(matches!(tag, 5 | 6).then_some(&[][..]));
    }
    for index in named {
        pool[index] = pool.get(Bytes(pool[index]).be16()?)?;
    }
    Some(pool)
}

/// Each method hashes what it reads.
impl<'a> Reader<'a> {
    fn constant(&mut self, bytes: &mut Bytes) -> Option<&'a [u8]> {
        let constant = *self.pool.get(bytes.be16()?)?;
        add(&mut self.hasher, constant);
        Some(constant)
    }

    /// Those that the compiler makes, as for a lambda, come and go with edits to bodies.
    fn member(&mut self, bytes: &mut Bytes<'a>) -> Option<()> {
        let (before, access) = (self.hasher.clone(), bytes.be16()?);
        add(&mut self.hasher, access.to_le_bytes());
        self.constant(bytes).and(self.constant(bytes))?;
        self.attributes(bytes)?;
        if access & SYNTHETIC != 0 {
            self.hasher = before;
        }
        Some(())
    }

    fn attributes(&mut self, bytes: &mut Bytes<'a>) -> Option<Vec<(&'a [u8], &'a [u8])>> {
        let mut all = Vec::new();
        for _ in 0..bytes.be16()? {
            let (name, length) = (*self.pool.get(bytes.be16()?)?, bytes.be32()?);
            let mut body = Bytes(bytes.take(length)?);
            all.push((name, body.0));
            match name {
                b"ConstantValue" | b"Signature" => self.constant(&mut body).map(drop)?,
                b"AnnotationDefault" => self.value(&mut body, 0)?,
                b"RuntimeVisibleAnnotations" | b"RuntimeInvisibleAnnotations" => {
                    add(&mut self.hasher, name);
                    (0..body.be16()?).try_for_each(|_| self.annotation(&mut body, 0))?;
                }
                _ => {}
            }
        }
        Some(all)
    }

    fn annotation(&mut self, bytes: &mut Bytes, depth: u32) -> Option<()> {
        self.constant(bytes)?;
        (0..bytes.be16()?).try_for_each(|_| self.constant(bytes).and(self.value(bytes, depth)))
    }

    fn value(&mut self, bytes: &mut Bytes, depth: u32) -> Option<()> {
        let tag = bytes.byte().filter(|_| depth < MOST_NESTING)?;
        add(&mut self.hasher, [tag]);
        match tag {
            b'@' => self.annotation(bytes, depth + 1),
            b'[' => (0..bytes.be16()?).try_for_each(|_| self.value(bytes, depth + 1)),
            b'e' => self.constant(bytes).and(self.constant(bytes)).map(drop),
            _ => self.constant(bytes).map(drop),
        }
    }
}
