//! Says why cached work is done again.

use std::collections::BTreeSet;

const NAMED_CHANGES: usize = 3;

/// "a, b and 4 more changed". Nothing if there are none.
pub fn announce(changes: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    // By name, since one file may have been read in several ways.
    let names: BTreeSet<_> = changes.into_iter().map(|change| change.to_string()).collect();
    let mut names = Vec::from_iter(names);
    if names.len() > NAMED_CHANGES {
        let more = names.split_off(NAMED_CHANGES - 1).len();
        names.push(format!("{more} more"));
    }
    let last = names.pop()?;
    Some(match names.is_empty() {
        true => format!("{last} changed"),
        false => format!("{} and {last} changed", names.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_of_changes_are_cut() {
        assert_eq!(announce([""; 0]), None);
        assert_eq!(announce(["a", "a"]).unwrap(), "a changed");
        assert_eq!(announce(["c", "a", "b"]).unwrap(), "a, b and c changed");
        assert_eq!(announce(["a", "b", "c", "d"]).unwrap(), "a, b and 2 more changed");
    }
}
