//! Gives each script that the harness's browser ran to the services that have it.

use std::path::Path;
use std::sync::Arc;

use forkspec_coverage::{Script, path_of_url};
use forkspec_model::coverage::ScriptRun;
use forkspec_model::environment::Adapter;
use forkspec_model::shared::COVERAGE_UNWATCHED;

use super::cache::Served;
use super::install::watches_scripts;
use super::log;
use super::root::Root;
use super::state::TakeState;
use super::subject::Subject;
use crate::observer::Scene;

pub fn take(scene: &Scene, subjects: &mut [Subject]) {
    let mut subjects: Vec<_> =
        subjects.iter_mut().filter(|subject| watches_scripts(subject.service.definition)).collect();
    if subjects.is_empty() {
        return;
    }
    if let Err(why) = gather(scene, &mut subjects) {
        subjects.iter_mut().for_each(|subject| subject.give_up(why.clone()));
    }
}

fn gather(scene: &Scene, subjects: &mut [&mut Subject]) -> Result<(), String> {
    let harness = Root::at(&scene.harness.root()).map_err(|_| "the test's process has ended")?;
    if harness.stamp(COVERAGE_UNWATCHED.as_ref()).is_some() {
        let serves = subjects.iter().any(|subject| subject.has(&Adapter::Browser));
        let why = "the browser is watched only if the environment's own services have an adapter for scripts";
        return if serves { Err(why.into()) } else { Ok(()) };
    }
    if harness.stamp(log::LOG.as_ref()).is_none() {
        return Ok(());
    }
    let mut state = TakeState::load(&harness).unwrap_or_default();
    let records = log::read(&harness, &mut state.offset);
    state.save(&harness)?;
    let mut outcome = Ok(());
    for record in records? {
        outcome = outcome.and(record.why.map_or(Ok(()), Err));
        let served = record.served.iter().map(|ran| (ran, true));
        for (ran, is_sent) in served.chain(record.confirmed.iter().map(|ran| (ran, false))) {
            for (name, path, _) in known(ran, &harness, subjects).iter() {
                for subject in subjects.iter_mut().filter(|it| it.service.name() == name) {
                    let answers = subject.usage.answers.entry(path.clone()).or_default();
                    answers.all += 1;
                    answers.sent += u32::from(is_sent);
                }
            }
        }
        for ran in &record.scripts {
            let served = known(ran, &harness, subjects);
            if served.is_empty() {
                outcome = Err(format!("a page ended before its script {} could be read", ran.url));
            }
            for subject in subjects.iter_mut() {
                let service = subject.service;
                for (_, path, script) in served.iter().filter(|served| served.0 == service.name()) {
                    subject.cover(path, script, ran, subject.has(&Adapter::Browser));
                }
            }
        }
    }
    outcome
}

fn known(ran: &ScriptRun, harness: &Root, subjects: &[&mut Subject]) -> Arc<Served> {
    let names = subjects.iter().map(|subject| subject.service.name().to_owned()).collect();
    let url = ran.url.split('?').next().unwrap_or_default().to_owned();
    let cache = subjects[0].cache;
    cache.served.get((names, url, ran.source.clone()), || find(ran, harness, subjects))
}

/// By its content, since a server may give a file any URL. If the page was gone before the
/// content could be read, by its name.
fn find(ran: &ScriptRun, harness: &Root, subjects: &[&mut Subject]) -> Served {
    let url = path_of_url(&ran.url);
    let content = ran.source.as_ref().and_then(|source| harness.read(source));
    let mut served = Served::new();
    let fits = |path: &Path, size: u64| match &content {
        Some(content) => content.len() as u64 == size,
        None => path.file_name() == url.file_name(),
    };
    let mut add = |subject: &Subject, path: &Path| {
        let read = |path: &Path| subject.root.read(path);
        let own = read(path).filter(|own| content.as_ref().is_none_or(|content| content == own));
        let script = own.map(|own| Script::new(path, &own, subject.origins(), &read));
        served.extend(script.map(|script| (subject.service.name().into(), path.into(), script)));
        !served.is_empty()
    };
    let mut is_found = false;
    for subject in subjects {
        for listing in subject.listings() {
            for (path, _) in listing.scripts.iter().filter(|(path, size)| fits(path, *size)) {
                is_found |= add(subject, path);
            }
        }
    }
    // A service may build its bundle as it starts.
    for subject in subjects.iter().filter(|_| !is_found) {
        let workdir = subject.service.process.workdir.as_deref().filter(|&path| path != "/");
        let enters = |folder: &Path| !folder.ends_with("node_modules");
        let files = workdir.into_iter().flat_map(|top| subject.root.walk(top.as_ref(), &enters));
        for (path, _) in files.filter(|(path, size)| fits(path, *size)) {
            add(subject, &path);
        }
    }
    // A development server makes its scripts on request.
    let serving =
        subjects.iter().find(|subject| subject.has(&Adapter::Browser)).or(subjects.first());
    if let Some((subject, content)) = serving.filter(|_| served.is_empty()).zip(content) {
        let read = |path: &Path| subject.root.read(path);
        let script = Script::new(&url, &content, subject.origins(), &read);
        served.push((subject.service.name().to_owned(), url.clone(), script.without_outputs()));
    }
    served
}
