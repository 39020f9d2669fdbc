//! Decides which memory a donor holds, and where.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::criu::images::DumpedMapping;
use crate::criu::preloads::order::HUGE_PAGE;

/// Far from where the kernel puts CRIU's own program, heap and libraries.
const BASE: u64 = 1 << 44;
/// A mapping with less in it is copied as fast as it is moved.
pub const LEAST_BYTES: u64 = 128 << 10;
/// A huge page's holes count as memory from then on.
const DENSE_BYTES: u64 = HUGE_PAGE / 8 * 7;
const MOST_GROWTH: u64 = 64 << 20;

/// CRIU's marks for a regular, private, anonymous mapping, and for the one that `brk` moves.
const PLAIN: u32 = 1 | 1 << 9;
const HEAP: u32 = 1 << 5;
const ANONYMOUS: u32 = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u32;
const READ_WRITE: u32 = (libc::PROT_READ | libc::PROT_WRITE) as u32;

/// A donor's memory is zero but for the runs of these mappings.
pub struct DonorPlan {
    /// By their processes' ids in the container, and in the order of their addresses there.
    pub processes: BTreeMap<i32, Vec<SharedMapping>>,
    /// The donor's addresses that its parent doesn't have.
    pub added: Range<u64>,
}

/// A whole mapping: the kernel can't join two pieces, and `mremap` fails across a seam.
pub struct SharedMapping {
    pub mapping: DumpedMapping,
    /// Where it has pages, in order.
    pub runs: Vec<Range<u64>>,
    /// The addresses in the process for which the donor has room. They lie from `room_at` there.
    room: Range<u64>,
    room_at: u64,
}

pub fn can_share(mapping: &DumpedMapping) -> bool {
    mapping.status & !HEAP == PLAIN
        && mapping.flags & !(libc::MAP_NORESERVE as u32) == ANONYMOUS
        && mapping.protection & READ_WRITE == READ_WRITE
}

impl DonorPlan {
    /// A mapping that fits where `parent` has that process's memory stays there, so that the two
    /// donors can share its pages.
    pub fn new(mut processes: BTreeMap<i32, Vec<SharedMapping>>, parent: Option<&Self>) -> Self {
        processes.retain(|_, mappings| !mappings.is_empty());
        let mut unplaced = Vec::new();
        for (id, mappings) in &mut processes {
            let earlier = parent.and_then(|it| it.processes.get(id)).map_or(&[][..], |it| it);
            for shared in mappings {
                match shared.forerunner(earlier) {
                    Some(old) => (shared.room, shared.room_at) = (old.room.clone(), old.room_at),
                    None => unplaced.push(shared),
                }
            }
        }
        // Side by side and the fullest first, small mappings share huge pages. Every process that
        // CRIU makes inherits all of them, which is nearly free only for huge pages. Those that
        // are about as full stay in order, so that they can be moved as one.
        unplaced.sort_by_cached_key(|it| (it.kind(), length(&it.room) * 8 / it.bytes()));
        // No move may reach across a seam, such as that between two kinds. So a gap lies at each.
        let after_gap = |end: u64| (end + 1).next_multiple_of(HUGE_PAGE);
        let start = parent.map_or(BASE, |it| after_gap(it.added.end));
        let (mut added, mut next) = (start..start, start);
        for row in unplaced.chunk_by_mut(|a, b| a.kind() == b.kind()) {
            added.end = next;
            for shared in row {
                shared.room_at = added.end;
                added.end += length(&shared.room);
            }
            next = after_gap(added.end);
        }
        Self { processes, added }
    }

    pub fn mappings(&self) -> impl Iterator<Item = &SharedMapping> {
        self.processes.values().flatten()
    }

    pub fn bytes(&self) -> u64 {
        self.mappings().map(SharedMapping::bytes).sum()
    }

    /// Where the donor has pages, in order.
    pub fn held(&self) -> Vec<Range<u64>> {
        let mut runs: Vec<_> = self.mappings().flat_map(SharedMapping::held).collect();
        runs.sort_by_key(|run| run.start);
        runs
    }

    /// Whether its room is one that the donor's parent doesn't have.
    pub fn is_new(&self, shared: &SharedMapping) -> bool {
        self.added.contains(&shared.room_at)
    }

    /// What the donor has to map, each with its kind.
    pub fn new_rooms(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let new = self.mappings().filter(|shared| self.is_new(shared));
        new.map(|it| (it.room_at..it.room_at + length(&it.room), it.kind()))
    }

    /// The new addresses that are worth huge pages.
    pub fn dense_ranges(&self) -> Vec<Range<u64>> {
        let mut filled = BTreeMap::<u64, u64>::new();
        let runs = self.mappings().flat_map(SharedMapping::held);
        for run in runs.filter(|run| self.added.contains(&run.start)) {
            for block in (run.start / HUGE_PAGE * HUGE_PAGE..run.end).step_by(HUGE_PAGE as usize) {
                *filled.entry(block).or_default() +=
                    length(&common(&run, block..block + HUGE_PAGE));
            }
        }
        filled.retain(|_, bytes| *bytes >= DENSE_BYTES);
        let blocks = Vec::from_iter(filled.into_keys());
        let rows = blocks.chunk_by(|a, b| a + HUGE_PAGE == *b);
        rows.map(|row| row[0]..row[0] + row.len() as u64 * HUGE_PAGE).collect()
    }
}

impl SharedMapping {
    /// It has at least one run.
    pub fn new(mapping: DumpedMapping, runs: Vec<Range<u64>>) -> Self {
        // A heap grows at one end or the other.
        let bytes: u64 = runs.iter().map(length).sum();
        let growth = if bytes < HUGE_PAGE { 0 } else { bytes.min(MOST_GROWTH) };
        let room = mapping.start.saturating_sub(growth)..mapping.end + growth;
        Self { mapping, runs, room, room_at: 0 }
    }

    /// Where the donor has this address of the process's.
    pub fn place(&self, address: u64) -> u64 {
        self.room_at + (address - self.room.start)
    }

    /// Its runs, at the donor's addresses.
    pub fn held(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(|run| self.place(run.start)..self.place(run.end))
    }

    fn bytes(&self) -> u64 {
        self.runs.iter().map(length).sum()
    }

    fn kind(&self) -> u64 {
        u64::from(self.mapping.flags) << 32 | u64::from(self.mapping.protection)
    }

    /// Of those whose room it fits in, the one that it overlaps most.
    fn forerunner<'a>(&self, earlier: &'a [Self]) -> Option<&'a Self> {
        let DumpedMapping { start, end, .. } = self.mapping;
        let first = earlier.partition_point(|old| old.mapping.end <= start);
        (earlier[first..].iter().take_while(|old| old.mapping.start < end))
            .filter(|old| old.kind() == self.kind())
            .filter(|old| old.room.start <= start && end <= old.room.end)
            .max_by_key(|old| length(&common(&(start..end), old.mapping.start..old.mapping.end)))
    }
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Of two that overlap.
fn common(a: &Range<u64>, b: Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Cuts `whole` into pieces, and says of each whether it is among `runs`, which are in order.
pub fn split(whole: Range<u64>, runs: &[Range<u64>]) -> Vec<(Range<u64>, bool)> {
    let first = runs.partition_point(|run| run.end <= whole.start);
    let (mut pieces, mut at) = (Vec::new(), whole.start);
    for run in runs[first..].iter().take_while(|run| run.start < whole.end) {
        let inside = common(run, whole.clone());
        pieces.extend([(at..inside.start, false), (inside.clone(), true)]);
        at = inside.end;
    }
    pieces.push((at..whole.end, false));
    pieces.retain(|(piece, _)| !piece.is_empty());
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const UNIT: u64 = 512 << 10;

    /// Full mappings of two processes, from their gaps and lengths.
    fn plan(shapes: &[(bool, u64, u64)], parent: Option<&DonorPlan>) -> DonorPlan {
        let mut processes = BTreeMap::<i32, Vec<SharedMapping>>::new();
        for &(id, gap, length) in shapes {
            let own = processes.entry(id.into()).or_default();
            let start = own.last().map_or(UNIT, |last| last.mapping.end) + gap * UNIT;
            let mapping = DumpedMapping { start, end: start + length * UNIT, ..Default::default() };
            own.push(SharedMapping::new(mapping, std::iter::once(start..mapping.end).collect()));
        }
        DonorPlan::new(processes, parent)
    }

    #[test]
    fn a_heap_that_grows_a_little_stays_in_its_place() {
        let first = plan(&[(true, 20, 8)], None);
        let place = |plan: &DonorPlan| plan.processes[&1][0].place(25 * UNIT);
        assert_eq!(place(&plan(&[(true, 18, 14)], Some(&first))), place(&first));
        assert_ne!(place(&plan(&[(true, 20, 40)], Some(&first))), place(&first));
    }

    #[test]
    fn only_mappings_of_one_kind_lie_side_by_side() {
        let full = |(unit, protection): (u64, u32)| {
            let (start, end) = (unit * UNIT, (unit + 1) * UNIT);
            let mapping = DumpedMapping { start, end, protection, ..Default::default() };
            SharedMapping::new(mapping, std::iter::once(start..end).collect())
        };
        let plan = DonorPlan::new([(1, [(9, 3), (20, 3), (40, 7)].map(full).into())].into(), None);
        let places = Vec::from_iter(plan.mappings().map(|it| it.place(it.mapping.start) - BASE));
        assert_eq!(places, [0, UNIT, HUGE_PAGE]);
    }

    #[test]
    fn a_range_is_cut_at_the_ends_of_runs() {
        let pieces = [(2..3, true), (3..5, false), (5..6, true), (6..8, false)];
        assert_eq!(split(2..8, &[0..1, 1..3, 5..6, 8..9]), pieces);
    }

    proptest! {
        #[test]
        fn no_two_mappings_meet_and_each_lies_in_one_room(
            line in prop::collection::vec(prop::collection::vec((any::<bool>(), 0..3u64, 1..9u64), 0..9), 1..5),
        ) {
            let (mut parent, mut rooms) = (None, Vec::new());
            for shapes in line {
                let plan = plan(&shapes, parent.as_ref());
                rooms.extend(plan.new_rooms().map(|(room, _)| room));
                rooms.sort_by_key(|room| room.start);
                let held = plan.held();
                for all in [&rooms, &held] {
                    prop_assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start));
                }
                for run in held {
                    prop_assert_eq!(split(run.clone(), &rooms), [(run, true)]);
                }
                parent = Some(plan);
            }
        }
    }
}
