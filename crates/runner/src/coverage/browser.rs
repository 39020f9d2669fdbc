//! Gives each script that the harness's browser ran to the services that have it.

use std::path::{Path, PathBuf};

use forkspec_coverage::{Script, path_of_url};
use forkspec_model::environment::Adapter;

use super::cache::Served;
use super::install::watches_scripts;
use super::log::{self, Ran};
use super::root::Root;
use super::{State, Subject};
use crate::live::Parts;

/// The harness makes this when it opens a page that it doesn't watch.
const UNWATCHED: &str = "/.forkspec/coverage/unwatched";

pub fn take(live: &Parts, subjects: &mut [Subject]) {
    let mut subjects: Vec<_> = subjects
        .iter_mut()
        .filter(|subject| watches_scripts(&subject.service.definition))
        .collect();
    if subjects.is_empty() {
        return;
    }
    if let Err(why) = gather(live, &mut subjects) {
        subjects.iter_mut().for_each(|subject| subject.give_up(why.clone()));
    }
}

fn gather(live: &Parts, subjects: &mut [&mut Subject]) -> Result<(), String> {
    let harness = Root::at(&live.harness().root()).map_err(|_| "the test's process has ended")?;
    if harness.stamp(UNWATCHED.as_ref()).is_some() {
        let serves = subjects.iter().any(|subject| subject.has(&Adapter::Browser));
        let why = "the browser is watched only if the environment's own services have an adapter for scripts";
        return if serves { Err(why.into()) } else { Ok(()) };
    }
    if harness.stamp(log::LOG.as_ref()).is_none() {
        return Ok(());
    }
    let mut state = State::load(&harness).unwrap_or_default();
    let records = log::read(&harness, &mut state.offset);
    state.save(&harness)?;
    let mut outcome = Ok(());
    for record in records? {
        outcome = outcome.and(record.why.map_or(Ok(()), Err));
        for ran in &record.scripts {
            let names = subjects.iter().map(|subject| subject.service.name().to_owned()).collect();
            let key = (
                names,
                ran.url.split('?').next().unwrap_or_default().to_owned(),
                ran.source.clone(),
            );
            let served = live.workshop.coverage.served.get(key, || find(ran, &harness, subjects));
            for subject in subjects.iter_mut() {
                let service = subject.service.clone();
                for (_, script) in served.iter().filter(|served| served.0 == service.name()) {
                    subject.cover(script, ran, subject.has(&Adapter::Browser));
                }
            }
        }
    }
    outcome
}

/// By its content, since a server may give a file any URL. If the page was gone before the
/// content could be read, by its name.
fn find(ran: &Ran, harness: &Root, subjects: &[&mut Subject]) -> Served {
    let url = path_of_url(&ran.url);
    let content = ran.source.as_ref().and_then(|source| harness.read(source));
    let mut served = Served::new();
    for subject in subjects {
        let mut paths = Vec::<PathBuf>::new();
        for listing in subject.listings() {
            let scripts = listing.scripts.iter();
            let sized = scripts
                .filter(|(size, _)| content.as_ref().is_none_or(|c| c.len() as u64 == **size));
            paths.extend(sized.flat_map(|(_, paths)| paths).cloned());
        }
        if content.is_none() {
            paths.retain(|path| path.file_name() == url.file_name());
        }
        for path in paths {
            let own =
                subject.root.read(&path).filter(|own| content.as_ref().is_none_or(|c| c == own));
            let read = |path: &Path| subject.root.read(path);
            let script = own.map(|own| Script::new(&path, &own, subject.origins(), &read));
            served.extend(script.map(|script| (subject.service.name().to_owned(), script)));
        }
    }
    // A development server makes its scripts on request.
    let serving =
        subjects.iter().find(|subject| subject.has(&Adapter::Browser)).or(subjects.first());
    if let Some(subject) = serving.filter(|_| served.is_empty()) {
        let read = |path: &Path| subject.root.read(path);
        let script = Script::new(&url, &content.unwrap_or_default(), subject.origins(), &read);
        served.push((subject.service.name().to_owned(), script.without_outputs()));
    }
    served
}
