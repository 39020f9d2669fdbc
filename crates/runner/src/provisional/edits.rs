//! What an edit means for each service: files for its volumes, files to sync, or a new image.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forkspec_context::ignore::Rules;
use forkspec_context::{Project, Rule, clean};
use forkspec_model::environment::{ReadyCheck, Service};
use forkspec_model::lifecycle::{WatchAction, WatchRule};
use forkspec_model::{Problem, Result};

use crate::fork::{Destination, Update};
use crate::states::EarlierState;
use crate::suite::{LoadedSuite, Workspace};

pub struct ServiceEdit<'a> {
    pub service: &'a Service,
    pub needs_image: bool,
    update: Update,
}

/// For the services that it concerns. A job isn't run again.
pub fn by_service<'a>(suite: &'a LoadedSuite, paths: &[PathBuf]) -> Vec<ServiceEdit<'a>> {
    let services = suite.environment.services.iter();
    let lasting = services.filter(|service| service.ready_check != Some(ReadyCheck::Exit));
    let edits = lasting.map(|service| ServiceEdit::new(service, &suite.workspace, paths));
    edits.filter(|edit| edit.needs_image || !edit.update.files.is_empty()).collect()
}

impl<'a> ServiceEdit<'a> {
    fn new(service: &'a Service, workspace: &Workspace, paths: &[PathBuf]) -> Self {
        let Workspace { project, machine, .. } = workspace;
        let mut edit = Self { service, needs_image: false, update: Update::of(&service.name) };
        let mut mounted = BTreeSet::new();
        for volume in &service.volumes {
            let Some(source) = &volume.source else { continue };
            for path in changed(project, &[Rule::Volume(source.clone())], paths) {
                let Some(rest) = below(source, &path) else { continue };
                let destination = Destination::Volume(volume.target.clone().into(), rest.into());
                edit.update.files.push((path.clone(), destination));
                let rules = edit.rules_for(&path);
                edit.update.restarts_reader |= rules.is_empty();
                rules.into_iter().for_each(|rule| edit.follow(rule));
                mounted.insert(path);
            }
        }
        let rules = machine.images.inputs(&service.image, project).rules;
        let recipes = rules.iter().flat_map(|rule| project.recipe(rule)).map(|file| file.path);
        let recipes: BTreeSet<_> = recipes.filter(|file| is_among(paths, file)).collect();
        edit.needs_image |= !recipes.is_empty();
        for path in &(&changed(project, &rules, paths) - &mounted) - &recipes {
            // As in Compose, a service that has rules heeds no other file.
            edit.needs_image |= service.lifecycle.watch.is_empty();
            for rule in edit.rules_for(&path) {
                edit.follow(rule);
                match rule.target.as_ref().zip(below(&rule.path, &path)) {
                    Some((target, rest)) => {
                        let whole = Path::new(target).iter().chain(rest).collect();
                        edit.update.files.push((path.clone(), Destination::Container(whole)));
                    }
                    None => edit.needs_image = true,
                }
            }
        }
        edit
    }

    fn rules_for(&self, path: &Path) -> Vec<&'a WatchRule> {
        let has = |patterns: &[String], path: &Path| {
            Rules::parse("", &patterns.join("\n")).is_ok_and(|rules| rules.ignores(path))
        };
        let applies = |WatchRule { path: top, include, ignore, .. }: &&WatchRule| {
            below(top, path).is_some_and(|rest| {
                (include.is_empty() || has(include, rest)) && !has(ignore, rest)
            })
        };
        self.service.lifecycle.watch.iter().filter(applies).collect()
    }

    fn follow(&mut self, rule: &WatchRule) {
        self.update.restarts |= !matches!(rule.action, WatchAction::Sync | WatchAction::SyncExec);
        self.needs_image |= rule.action == WatchAction::Rebuild;
        let hooks = &mut self.update.hooks;
        hooks.extend(rule.exec.clone().filter(|hook| !hooks.contains(hook)));
    }

    /// Once its image is built, if it needs one. None if nothing turns out to have changed.
    pub fn into_update(self, suite: &LoadedSuite, state: &EarlierState) -> Result<Option<Update>> {
        let (Self { service, needs_image, mut update }, images) =
            (self, &suite.workspace.machine.images);
        if needs_image {
            let ids = state.image_of(&service.name).zip(images.made(&service.image));
            let (old, new) = ids.ok_or_else(|| Problem::new("an image is not known"))?;
            update.image_paths = images.differences(&old.id, &new.id)?;
            update.restarts_reader |= !update.image_paths.is_empty();
            update.restarts |= old.config != new.config;
        }
        let has_changed = update.restarts || update.restarts_reader || !update.files.is_empty();
        Ok(has_changed.then_some(update))
    }
}

/// The files at or below `paths` that these rules give a service, or gave it before they went.
fn changed(project: &Project, rules: &[Rule], paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let reach = |rule| project.reach(rule).unwrap_or_default();
    let given = rules.iter().flat_map(reach).filter(|file| !file.is_folder).map(|file| file.path);
    let given = given.filter(|file| is_among(paths, file));
    let is_gone = |path: &&PathBuf| {
        !path.starts_with(project.suite())
            && project.reach_file(path).is_empty()
            && rules.iter().any(|rule| project.may_have_given(rule, path))
    };
    given.chain(paths.iter().filter(is_gone).cloned()).collect()
}

fn is_among(paths: &[PathBuf], file: &Path) -> bool {
    paths.iter().any(|path| file.starts_with(path))
}

/// The rest of `path`, if it is at or below `top`. Both start at the project's root.
fn below<'a>(top: &str, path: &'a Path) -> Option<&'a Path> {
    match clean(top).as_str() {
        "." => Some(path),
        top => path.strip_prefix(top).ok(),
    }
}
