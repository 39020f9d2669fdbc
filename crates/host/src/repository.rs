//! Asks git about a project. It runs as the caller: a repository's settings can name programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use forkspec_model::run::Checkout;
use forkspec_model::{Annotate, Context, Logged, Result, problem};

use crate::caller::Caller;
use crate::{digest, settings};

const USUAL_BASES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub struct Repository {
    project: PathBuf,
    caller: Caller,
}

impl Repository {
    pub fn new(project: &Path, caller: Caller) -> Self {
        Self { project: project.into(), caller }
    }

    /// Runs git in the project's root, and gives its output.
    pub fn git(&self, args: &[&str]) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.arg("--no-optional-locks").arg("-C").arg(&self.project).args(args);
        let output = self
            .caller
            .output(git.stdin(Stdio::null()))
            .context("could not run git")
            .help("install git")?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(problem!("git {} failed", args[0])
                .detail(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    fn line(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.git(args)?).trim().into())
    }

    fn commit(&self, name: &str) -> Result<String> {
        self.line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    /// Nothing outside a repository. The files in `own`, which the run writes, don't make it dirty.
    pub fn checkout(&self, own: &[PathBuf]) -> Option<Checkout> {
        let commit = self.commit("HEAD").ok()?;
        let inside = own.iter().filter_map(|path| path.strip_prefix(&self.project).ok());
        let inside = inside.filter(|path| !path.as_os_str().is_empty());
        let excluded: Vec<_> =
            inside.map(|path| format!(":(exclude,literal){}", path.display())).collect();
        let mut paths = vec!["--", ".", ":(exclude).forkspec"];
        paths.extend(excluded.iter().map(String::as_str));
        let ask = |command: &[&str]| {
            self.git(&[command, &paths].concat()).or_log("the record names no commit")
        };
        let clean = ask(&["status", "--porcelain", "--untracked-files=all"])?.is_empty();
        let patch = match clean {
            true => Vec::new(),
            false => ask(&["diff-index", "--patch", "--full-index", "HEAD"])?,
        };
        let edits = (!patch.is_empty()).then(|| digest::of(patch));
        Some(Checkout { commit, clean, edits })
    }

    /// The commit at which the current branch left its base.
    pub fn merge_base(&self) -> Result<String> {
        self.merge_base_with(named_base().as_deref())
    }

    /// Whether the branch that is checked out is the base, or its local copy.
    pub fn is_on_base_branch(&self) -> bool {
        let names = named_base().map_or(USUAL_BASES.map(String::from).into(), |name| vec![name]);
        let short = |name: &str| {
            self.line(&["rev-parse", "--abbrev-ref", "--verify", "--end-of-options", name]).ok()
        };
        let base = names.iter().find_map(|name| short(name));
        let pair = base.zip(short("HEAD"));
        pair.is_some_and(|(base, own)| base.strip_prefix("origin/").unwrap_or(&base) == own)
    }

    fn merge_base_with(&self, named: Option<&str>) -> Result<String> {
        const FETCH: &str = "in a shallow clone, fetch the history (`fetch-depth: 0` on GitHub)";
        self.commit("HEAD")?;
        let names = named.as_ref().map_or(&USUAL_BASES[..], std::slice::from_ref);
        let found = names.iter().find_map(|name| Some((name, self.commit(name).ok()?)));
        let Some((name, base)) = found else {
            return Err(problem!("git has no base branch {}", names.join(" or "))
                .help(format!("name it with FORKSPEC_BASE; {FETCH}")));
        };
        self.line(&["merge-base", "HEAD", &base])
            .map_err(|_| problem!("git finds no commit that HEAD and {name} share").help(FETCH))
    }
}

fn named_base() -> Option<String> {
    let target = || settings::GITHUB_BASE_REF.text().map(|branch| format!("origin/{branch}"));
    settings::BASE.text().or_else(target)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn finds_the_commit_its_changes_and_its_base() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let repository = Repository::new(root, Caller::default());
        assert_eq!(repository.checkout(&[]), None);
        assert_eq!(repository.merge_base_with(None).unwrap_err().message, "git rev-parse failed");

        let git = |args: &str| {
            let all = format!("-c user.name=test -c user.email=test@example.com {args}");
            repository.git(&all.split(' ').collect::<Vec<_>>()).unwrap()
        };
        git("init --initial-branch=main");
        git("commit --allow-empty --message=first");
        let first = repository.checkout(&[]).unwrap();
        assert!(first.clean);
        git("checkout -b topic");
        git("commit --allow-empty --message=second");
        assert_ne!(repository.checkout(&[]).unwrap().commit, first.commit);
        assert_eq!(repository.merge_base_with(None).unwrap(), first.commit);
        let missing = repository.merge_base_with(Some("origin/next")).unwrap_err();
        assert_eq!(missing.message, "git has no base branch origin/next");

        fs::create_dir(root.join("out")).unwrap();
        fs::write(root.join("out/run [1].json"), "").unwrap();
        assert!(!repository.checkout(&[root.into()]).unwrap().clean);
        assert!(repository.checkout(&[root.join("out/run [1].json")]).unwrap().clean);

        git("add out");
        git("commit --message=third");
        fs::write(root.join("untracked"), "").unwrap();
        let edits = |text| {
            fs::write(root.join("out/run [1].json"), text).unwrap();
            repository.checkout(&[]).unwrap().edits
        };
        assert_ne!(edits("\0a"), edits("\0b"));
        assert_eq!(edits("a"), edits("a"));
        assert_eq!(edits(""), None);
    }
}
