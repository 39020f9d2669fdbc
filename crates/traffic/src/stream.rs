//! One direction of a TCP connection: its segments in order, each byte once.

/// How many segments may wait for one that is late.
const EARLY: usize = 256;

pub struct Segment<B> {
    pub seq: u32,
    pub bytes: B,
    pub is_last: bool,
}

pub enum Piece<'a> {
    Bytes(&'a [u8]),
    /// So many bytes have passed unseen.
    Hole(usize),
    End,
}

#[derive(Default)]
pub struct Stream {
    /// The number of the next byte. Nothing until a first one has been seen.
    next: Option<u32>,
    early: Vec<Segment<Vec<u8>>>,
}

/// How far `seq` is past `next`, on numbers that wrap.
fn ahead(seq: u32, next: u32) -> i32 {
    seq.wrapping_sub(next) as i32
}

impl Stream {
    pub fn starting_at(next: u32) -> Self {
        Self { next: Some(next), early: Vec::new() }
    }

    pub fn add(&mut self, segment: Segment<&[u8]>, give: &mut dyn FnMut(Piece)) {
        let Segment { seq, bytes, is_last } = segment;
        // A probe that keeps a connection alive has a number from the past.
        if bytes.is_empty() && !is_last {
            return;
        }
        if ahead(seq, *self.next.get_or_insert(seq)) <= 0 {
            self.pass(segment, give);
        } else {
            self.early.push(Segment { seq, bytes: bytes.into(), is_last });
        }
        self.catch_up(give);
        if self.early.len() > EARLY {
            self.skip_to(seq, give);
        }
    }

    /// The peer has all before `seq`, so what has not been seen of that never will be.
    pub fn skip_to(&mut self, seq: u32, give: &mut dyn FnMut(Piece)) {
        while let Some(next) = self.next.filter(|next| ahead(seq, *next) > 0) {
            let starts = self.early.iter().map(|it| ahead(it.seq, next));
            let missing = starts.fold(ahead(seq, next), i32::min);
            self.next = Some(next.wrapping_add(missing as u32));
            give(Piece::Hole(missing as usize));
            self.catch_up(give);
        }
    }

    fn catch_up(&mut self, give: &mut dyn FnMut(Piece)) {
        while let Some(due) =
            self.early.iter().position(|it| self.next.is_some_and(|next| ahead(it.seq, next) <= 0))
        {
            let Segment { seq, bytes, is_last } = self.early.swap_remove(due);
            self.pass(Segment { seq, bytes: &bytes, is_last }, give);
        }
    }

    fn pass(
        &mut self,
        Segment { seq, bytes, is_last }: Segment<&[u8]>,
        give: &mut dyn FnMut(Piece),
    ) {
        let next = self.next.unwrap_or(seq);
        let Some(new) = bytes.get(next.wrapping_sub(seq) as usize..) else { return };
        // The end takes a number too.
        self.next = Some(next.wrapping_add(new.len() as u32 + u32::from(is_last)));
        if !new.is_empty() {
            give(Piece::Bytes(new));
        }
        if is_last {
            give(Piece::End);
        }
    }
}
