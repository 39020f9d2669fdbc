//! Describes a process's mappings.

use std::io;

use super::description::Description;
use crate::kernel_state::inspect::Process;
use crate::system::ProcMapping;

/// Flags that only say how the kernel counts or tracks the memory.
const BOOKKEEPING: [&str; 3] = ["ac", "nr", "sd"];

pub fn describe(process: &Process, facts: &mut Description) -> io::Result<()> {
    let smaps = process.read("smaps")?;
    let mut all: Vec<(ProcMapping, Vec<&str>)> = Vec::new();
    for (mut mapping, _, flags) in ProcMapping::in_detail(&smaps) {
        let flags: Vec<_> =
            flags.split_whitespace().filter(|flag| !BOOKKEEPING.contains(flag)).collect();
        // These are labels, which a neighbour that is joined takes on.
        if mapping.name == "[heap]" || mapping.name.starts_with("[anon:") {
            mapping.name = "";
        }
        // CRIU makes shared memory anew, under labels of its own.
        mapping.name = mapping.name.strip_prefix("/memfd:").unwrap_or(mapping.name);
        if mapping.name.starts_with("/SYSV") {
            mapping.name = "/SYSV";
        }
        // The kernel joins like neighbours or not, by their history.
        match all.last_mut() {
            Some((last, same)) if *same == flags && goes_on(last, &mapping) => {
                last.end = mapping.end
            }
            _ => all.push((mapping, flags)),
        }
    }
    for (ProcMapping { start, end, rights, offset, name }, flags) in all {
        facts.add(
            format!("process {} ({}) mapping {start:x}", process.id, process.name),
            format!("{end:x} {rights} {offset:x} {name} [{}]", flags.join(" ")),
        );
    }
    Ok(())
}

fn goes_on(last: &ProcMapping, next: &ProcMapping) -> bool {
    (last.end, last.rights, last.name) == (next.start, next.rights, next.name)
        && (next.name.is_empty() || last.offset + (last.end - last.start) == next.offset)
}
