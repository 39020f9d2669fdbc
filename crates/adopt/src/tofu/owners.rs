//! Finds addresses that stand for one live object. Only hashes are kept: an id may be a secret.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::plan::{Fact, Planned, Row};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    id: u64,
    values: u64,
}

impl Identity {
    pub fn of(provider: &str, resource_type: &str, before: &RawValue) -> Option<Self> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow)]
            id: Option<&'a RawValue>,
        }
        let hash = |text: &str| {
            let mut hasher = DefaultHasher::new();
            (provider, resource_type, text).hash(&mut hasher);
            hasher.finish()
        };
        let object: Object = serde_json::from_str(before.get()).ok()?;
        let values = hash(before.get());
        // Some resources all share a placeholder for an id.
        let is_real = |id: &&str| !matches!(*id, r#""""# | r#""-""# | r#""none""#);
        let id = object.id.map(RawValue::get).filter(is_real).map_or(values, hash);
        Some(Self { id, values })
    }
}

/// Each row's identity, beside its index.
#[derive(Default)]
pub struct Owners(Vec<(Identity, usize)>);

impl Owners {
    pub fn add(&mut self, row: usize, identity: Option<Identity>) {
        self.0.extend(identity.map(|identity| (identity, row)));
    }

    /// An import is matched by id, as its state-only fields are not filled in yet. Other rows must
    /// be equal throughout: an id may repeat in another region, or be a hash of the content.
    pub fn mark_shared(mut self, rows: &mut [Row]) {
        self.0.sort_unstable();
        for same_id in self.0.chunk_by(|a, b| a.0.id == b.0.id) {
            let imported = same_id.iter().any(|&(_, row)| rows[row].is_adoption());
            for group in same_id.chunk_by(|a, b| imported || a.0 == b.0).filter(|it| it.len() > 1) {
                let members = || group.iter().map(|&(_, row)| row);
                let Some(owner) =
                    members().filter(|&row| rows[row].planned != Planned::Delete).min()
                else {
                    continue;
                };
                for row in members().filter(|&row| row != owner) {
                    let fact = Fact::SameObjectAs(rows[owner].fqn.clone());
                    rows[row].facts.push(fact);
                }
            }
        }
    }
}
