//! Which of a file's old functions an edit matters to.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::{Definition, Outline, Shape};

#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    /// Why it matters to all who loaded the file. It follows the file's name.
    pub on_load: Option<String>,
    /// Whether a compiler may now have it load other modules.
    pub in_imports: bool,
    pub functions: Vec<ChangedFunction>,
    pub names: Vec<ChangedName>,
}

#[derive(Debug, PartialEq)]
pub struct ChangedFunction {
    /// The function, and perhaps those inside it, in the old outline.
    pub old: Range<u32>,
    pub what: String,
}

/// A definition that differs in more than its bodies.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChangedName {
    pub name: String,
    pub is_public: bool,
    pub fate: Fate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    Added,
    Edited,
    Removed,
}

impl Difference {
    /// Whether no more than layout and comments have changed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_within_bodies(&self) -> bool {
        self.on_load.is_none() && !self.in_imports && self.names.is_empty()
    }

    /// Of the functions that `ran`, the first to which it matters.
    pub fn among(&self, ran: &[u32]) -> Option<&ChangedFunction> {
        self.functions.iter().find(|function| ran.iter().any(|it| function.old.contains(it)))
    }
}

impl ChangedName {
    pub fn describe(&self) -> String {
        let verb = match self.fate {
            Fate::Added => "was added",
            Fate::Edited => "changed",
            Fate::Removed => "was removed",
        };
        format!("{} {verb}", self.name)
    }
}

impl Outline {
    /// `foreign` are names that have changed in other files.
    pub(crate) fn since(&self, old: &Shape, foreign: &BTreeSet<ChangedName>) -> Difference {
        let new = &self.shape;
        if old.parts[0].tokens != new.parts[0].tokens || !old.exports_in_order_of(new) {
            let on_load = Some("changed outside its functions' bodies".into());
            return Difference { on_load, ..Difference::default() };
        }
        let mut pairing =
            Pairing { old, new: self, same: HashMap::new(), found: Difference::default() };
        for (at, new_at) in old.loose_parts().zip(new.loose_parts()) {
            pairing.parts(at..old.parts[at as usize].end, new_at);
        }
        pairing.definitions();
        let Pairing { same, mut found, .. } = pairing;
        found.in_imports = old.imports != new.imports;
        for name in found.names.iter().chain(foreign) {
            let parts = self.mentions.get(&name.name).into_iter().flatten();
            if parts.clone().next() == Some(&0) || self.links.reflects {
                let why = format!("may use {0} as it loads, and {1}", name.name, name.describe());
                found.on_load.get_or_insert(why);
            }
            // One that has no partner is new, or inside one that has changed.
            for (part, at) in parts.filter_map(|part| Some((*part, *same.get(part)?))) {
                let user = self.functions[part as usize - 1].label();
                let what = format!("{}, and {user} uses it", name.describe());
                found.functions.push(ChangedFunction { old: at - 1..at, what });
            }
        }
        found
    }
}

impl Shape {
    /// The outermost functions that are in no definition.
    fn loose_parts(&self) -> impl Iterator<Item = u32> {
        let next = |at: &u32| self.parts.get(*at as usize).map(|part| part.end);
        let outermost = std::iter::successors(Some(1), next);
        outermost.filter(|at| {
            let after = self.definitions.partition_point(|it| it.parts.end <= *at);
            (*at as usize) < self.parts.len()
                && !self.definitions.get(after).is_some_and(|it| it.parts.contains(at))
        })
    }

    /// Code can list a module's exports.
    fn exports_in_order_of(&self, other: &Self) -> bool {
        fn public(shape: &Shape) -> impl Iterator<Item = &String> {
            shape.definitions.iter().filter(|it| it.is_public).map(|it| &it.name)
        }
        let (own, others) = (BTreeSet::from_iter(public(self)), BTreeSet::from_iter(public(other)));
        public(self)
            .filter(|it| others.contains(it))
            .eq(public(other).filter(|it| own.contains(it)))
    }
}

struct Pairing<'a> {
    old: &'a Shape,
    new: &'a Outline,
    /// By each new part that is as it was: the old one.
    same: HashMap<u32, u32>,
    found: Difference,
}

impl Pairing<'_> {
    /// The code around these parts is the same, so their outermost pair up.
    fn parts(&mut self, old: Range<u32>, mut new_at: u32) {
        let mut at = old.start;
        while at < old.end {
            let (part, new) =
                (&self.old.parts[at as usize], &self.new.shape.parts[new_at as usize]);
            if part.tokens == new.tokens {
                self.same.insert(new_at, at);
                (at, new_at) = (at + 1, new_at + 1);
            } else {
                let what = format!("{} changed", self.new.functions[new_at as usize - 1].label());
                self.found.functions.push(ChangedFunction { old: at - 1..part.end - 1, what });
                (at, new_at) = (part.end, new.end);
            }
        }
    }

    /// Those with one name pair up in their order.
    fn definitions(&mut self) {
        let mut unpaired = HashMap::<&str, Vec<&Definition>>::new();
        for new in self.new.shape.definitions.iter().rev() {
            unpaired.entry(&new.name).or_default().push(new);
        }
        for old in &self.old.definitions {
            let new = unpaired.get_mut(old.name.as_str()).and_then(Vec::pop);
            if let Some(new) = new.filter(|new| new.tokens == old.tokens) {
                self.parts(old.parts.clone(), new.parts.start);
                continue;
            }
            let (was_public, is_public) = (old.is_public, new.is_some_and(|it| it.is_public));
            let fate = match (was_public, is_public) {
                (true, false) => Fate::Removed,
                (false, true) => Fate::Added,
                _ if new.is_none() => Fate::Removed,
                _ => Fate::Edited,
            };
            let name =
                ChangedName { name: old.name.clone(), is_public: was_public || is_public, fate };
            let old = old.parts.start - 1..old.parts.end - 1;
            self.found.functions.push(ChangedFunction { old, what: name.describe() });
            self.found.names.push(name);
        }
        let added =
            unpaired.into_values().flatten().map(|Definition { name, is_public, .. }| {
                ChangedName { name: name.clone(), is_public: *is_public, fate: Fate::Added }
            });
        self.found.names.extend(added);
        self.found.names.sort();
    }
}
