//! All of an image but its times, in a form that shows where two differ.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;

use serde_json::Value;

/// A description by path, or by the name of a setting.
pub struct Listing(BTreeMap<String, String>);

impl Listing {
    pub fn new(tar: &[u8], settings: Value) -> Self {
        let clean = |path: &[u8]| {
            format!(
                "/{}",
                String::from_utf8_lossy(path).trim_start_matches("./").trim_end_matches('/')
            )
        };
        let (mut facts, mut links) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for entry in tar::Archive::new(tar).entries().unwrap() {
            let mut entry = entry.unwrap();
            let (path, header) = (clean(&entry.path_bytes()), entry.header().clone());
            let mut content = entry.link_name_bytes().unwrap_or_default().into_owned();
            if header.entry_type().is_hard_link() {
                links.entry(clean(&content)).or_default().insert(path);
                continue;
            }
            let extensions = entry.pax_extensions().unwrap().into_iter().flatten().flatten();
            let rights = extensions.filter(|it| it.key_bytes().ends_with(b"security.capability"));
            let rights: Vec<_> = rights.map(|it| it.value_bytes().to_vec()).collect();
            entry.read_to_end(&mut content).unwrap();
            let (mode, owner) =
                (header.mode().unwrap() & 0o7777, (header.uid().unwrap(), header.gid().unwrap()));
            facts.insert(
                path,
                format!(
                    "{:?} {mode:o} {owner:?} {rights:?} {}",
                    header.entry_type(),
                    brief(&content)
                ),
            );
        }
        for (first, mut names) in links {
            let file = facts[&first].clone();
            names.insert(first);
            facts.extend(
                names.iter().map(|name| (name.clone(), format!("{file} linked as {names:?}"))),
            );
        }
        facts.remove("/");
        assert!(!facts.is_empty(), "an image has no files");
        let is_set = |value: &Value| {
            !["null", "false", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
        };
        let settings = settings.as_object().unwrap().iter().filter(|(_, value)| is_set(value));
        facts.extend(settings.map(|(name, value)| (name.clone(), value.to_string())));
        Self(facts)
    }

    pub fn differences(&self, ours: &Self) -> Option<String> {
        let names: BTreeSet<_> = self.0.keys().chain(ours.0.keys()).collect();
        let describe = |name: &String| {
            let (theirs, ours) = (self.0.get(name), ours.0.get(name));
            (theirs != ours)
                .then(|| format!("{name}\n  Docker:   {theirs:?}\n  forkspec: {ours:?}\n"))
        };
        names.into_iter().filter_map(describe).take(20).reduce(|all, next| all + &next)
    }
}

fn brief(content: &[u8]) -> String {
    if content.len() < 2000 {
        return String::from_utf8_lossy(content).into();
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    format!("{} bytes, {:x}", content.len(), hasher.finish())
}
