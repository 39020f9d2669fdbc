//! What a step has done with a world's files. A change that no coverage judges selects by this.

use std::collections::{BTreeMap, BTreeSet};

use forkspec_observe::{Mark, Touch, Touches};
use serde::{Deserialize, Serialize};

use crate::clue::{Clue, FileId};

/// The uses that can tell one content from another.
const OF_CONTENT: [Touch; 5] =
    [Touch::Opened, Touch::Moved, Touch::Listed, Touch::Examined, Touch::Namesake];

/// A [`forkspec_observe::Touched`] as it is kept.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Opens {
    /// By the service that used them.
    pub(crate) files: BTreeMap<String, BTreeMap<FileId, Touches>>,
    /// What matters once a file is added, by the holder: the paths at which the world has nothing,
    /// and the folders that were listed or moved.
    pub(crate) places: BTreeMap<String, BTreeMap<Mark, Touches>>,
    /// Of files that were used, and of which no more is known.
    pub(crate) names: BTreeSet<Mark>,
    /// Why there may be more.
    pub(crate) unknown: Option<String>,
}

impl Opens {
    pub(crate) fn has_opened(&self, id: FileId) -> bool {
        self.uses(id, &[Touch::Opened]).next().is_some()
    }

    /// Why a step must run. Each of the `changes` comes with the words for it.
    pub(crate) fn reason(&self, changes: &[(Clue, String)], is_boot: bool) -> Option<String> {
        let who = if is_boot { "the boot" } else { "it" };
        let found =
            changes.iter().filter_map(|(clue, what)| Some((self.find(clue, is_boot)?, what)));
        if let Some(((touch, service), what)) = found.min_by_key(|((touch, _), _)| *touch) {
            let place = service.map(|name| format!(" in service {name:?}")).unwrap_or_default();
            return Some(format!("{what}, and {who} {}{place}", words(touch)));
        }
        let why = self.unknown.as_ref()?;
        let needs_watching = |clue: &Clue| !matches!(clue, Clue::Uncovered { is_held: false, .. });
        let (_, what) = changes.iter().find(|(clue, _)| needs_watching(clue))?;
        Some(format!("{what}, and the files that {who} used are not known: {why}"))
    }

    /// The use that would notice the change, with its service if that is worth telling.
    fn find(&self, clue: &Clue, is_boot: bool) -> Option<(Touch, Option<&str>)> {
        let best = |id, others: &[Touch]| {
            self.uses(id, &OF_CONTENT).chain(self.uses(id, others)).map(|(touch, _)| touch).min()
        };
        let touch = match clue {
            Clue::Uncovered { id, reporters, .. } => {
                let mut uses = self.uses(*id, &OF_CONTENT);
                let unseen =
                    uses.find(|(touch, by)| *touch == Touch::Moved || !reporters.contains(*by));
                return unseen.map(|(touch, by)| (touch, Some(by)));
            }
            Clue::Content(id) => best(*id, &[]),
            // Python lists a folder of packages as it starts, and minds only the modules there.
            Clue::Version(id) if is_boot => best(*id, &[]),
            Clue::Version(id) => best(*id, &[Touch::InListing]),
            Clue::Mode(id) => best(*id, &[Touch::Sought]),
            Clue::Presence(id) => best(*id, &[Touch::Sought, Touch::InListing]),
            Clue::Absence { holder, path, folders, name } => {
                let at = |path| self.places.get(holder).and_then(|places| places.get(path));
                let has = |path, touch| at(path).is_some_and(|touches| touches.has(touch));
                let ways = [
                    (at(path).is_some(), Touch::Sought),
                    (folders.first().is_some_and(|it| has(it, Touch::Listed)), Touch::InListing),
                    (folders.iter().any(|it| has(it, Touch::Moved)), Touch::Moved),
                    (self.names.contains(name), Touch::Namesake),
                ];
                ways.into_iter().find_map(|(holds, touch)| holds.then_some(touch))
            }
        };
        touch.map(|touch| (touch, None))
    }

    /// Each with its service.
    fn uses(&self, id: FileId, among: &[Touch]) -> impl Iterator<Item = (Touch, &str)> {
        let users = self.files.iter().filter_map(move |(by, files)| Some((by, files.get(&id)?)));
        users.flat_map(move |(by, touches)| {
            among.iter().filter(|touch| touches.has(**touch)).map(|touch| (*touch, by.as_str()))
        })
    }
}

fn words(touch: Touch) -> &'static str {
    match touch {
        Touch::Opened => "opened that",
        Touch::Moved => "moved, linked or mounted that",
        Touch::Listed => "listed or removed that",
        Touch::Examined => "looked at that",
        Touch::Sought => "looked for that",
        Touch::InListing => "listed its folder",
        Touch::Namesake => "used a file of that name",
    }
}
