//! What the kernel shows of a container, as facts that can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The value of a fact that the kernel doesn't show just now.
pub const HIDDEN: &str = "?";

/// Facts by their names. It leaves out the numbers that the kernel gives anew, such as inodes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Description(pub BTreeMap<String, String>);

impl Description {
    pub fn add(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn differences(&self, after: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let difference = |name: &String| {
            let [old, new] =
                [self, after].map(|own| own.0.get(name).map_or("nothing", |value| value));
            (old != new && old != HIDDEN && new != HIDDEN)
                .then(|| format!("{name}: {old} became {new}"))
        };
        names.into_iter().filter_map(difference).collect()
    }
}
