//! Reads what the agent in each JVM of a service has noted.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::FileExt;
use std::path::Path;

use forkspec_coverage::jvm::report::Report;
use rustix::fs::OFlags;

use super::install::REPORTS;
use super::listing::is_jvm_code;
use super::log::LOG;
use super::opens::code_of;
use super::processes;
use super::subject::Subject;

/// Each JVM has two files with this prefix, as in the agent.
const PREFIX: &str = "/spectest/coverage/.jvm-";

impl Subject<'_> {
    pub fn take_jvm(&mut self) {
        let files = self.root.walk(REPORTS.as_ref(), &|_| false).into_iter().map(|file| file.0);
        let is_list = |name: &str| name.starts_with(PREFIX) && name.ends_with(".classes");
        let lists = BTreeSet::from_iter(files.filter(|path| path.to_str().is_some_and(is_list)));
        // One that has gone leaves a JVM that can't report.
        self.state.jvms.extend(lists);
        for path in self.state.jvms.clone() {
            self.read_classes(&path).unwrap_or_else(|why| self.give_up(why));
        }
        let image = self.cache.image(self.service.image, self.scene.project);
        if !self.state.taken && !image.takes_agents() {
            self.advise("a JVM with the module java.instrument: add that to jlink's --add-modules");
        }
        self.add_unhooked();
    }

    fn read_classes(&mut self, path: &Path) -> Result<(), String> {
        let unreadable = |why: &str| format!("the report {path:?} can't be read: {why}");
        let list =
            self.root.read(path).ok_or_else(|| unreadable("it has gone, or is too large"))?;
        let list = String::from_utf8_lossy(&list);
        let report = Report::read(&list).ok_or_else(|| unreadable("it is damaged"))?;
        let hits = match self.take_hits(&path.with_extension("hits"), report.length()) {
            // The JVM is just starting.
            Err(_) if list.is_empty() => return Ok(()),
            hits => hits.map_err(|error| unreadable(&error.to_string()))?,
        };
        let ran = report.cover(&hits, self.cache.jvm_sources(self.scene.project));
        self.take.files.extend(ran.files);
        if let Some(class) = ran.stripped {
            self.advise(&format!("debug information in {class}: compile with -g:source,lines"));
        }
        if hits[0] != 0 { Err("the agent in a JVM could not watch a class".into()) } else { Ok(()) }
    }

    /// Clears only those that it has seen set, so none that is set meanwhile is lost.
    fn take_hits(&self, path: &Path, length: usize) -> std::io::Result<Vec<u8>> {
        let file = self.root.open(path, OFlags::RDWR)?;
        if file.metadata()?.len() < length as u64 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        let (mut hits, mut at) = (vec![0; length], 1);
        file.read_exact_at(&mut hits, 0)?;
        for run in hits[1..].chunk_by(|one, next| one == next) {
            if run[0] != 0 {
                file.write_all_at(&vec![0; run.len()], at)?;
            }
            at += run.len() as u64;
        }
        Ok(hits)
    }

    /// A process without the agent may have run any part of a jar or a class that it opened.
    fn add_unhooked(&mut self) {
        let (artifacts, opens) = (self.artifacts(), &self.usage.opens);
        let begun = opens.iter().filter(|open| open.path == Path::new(LOG)).map(|open| open.pid);
        let mut hooked = HashMap::<_, _>::from_iter(begun.map(|pid| (pid, true)));
        hooked.insert(std::process::id(), true);
        let has_agent = |pid: &u32| {
            std::fs::read(format!("/proc/{pid}/maps"))
                .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(PREFIX))
        };
        // A JVM without the agent may open one more class, and end.
        let (is_inside, is_wary) = (processes::is_inside(opens), self.state.has_unhooked_jvm);
        let opens = opens.iter().filter(|it| !it.is_exec && is_jvm_code(&code_of(&it.path)));
        let opens = opens.filter(|open| is_wary || is_inside(open.pid));
        let opens = opens.filter(|open| !*hooked.entry(open.pid).or_insert_with_key(has_agent));
        let opened = BTreeSet::from_iter(opens.map(|open| open.path.clone()));
        self.state.has_unhooked_jvm |= !opened.is_empty();
        // One that the image lacks may be any of its own, under a new name.
        let image = self.cache.image(self.service.image, self.scene.project);
        let is_any = !opened.is_subset(&image.compiled);
        let used = artifacts.iter().filter(|(path, _)| is_any || opened.contains(*path));
        let used = Vec::from_iter(used.flat_map(|(_, it)| it.code.keys().cloned()));
        if !used.is_empty() && !self.state.taken && image.takes_agents() {
            self.advise("its JAVA_TOOL_OPTIONS in a process that opens its classes");
        }
        self.take.texts.extend(used);
    }
}

#[cfg(test)]
mod tests {
    use crate::coverage::install::JVM_AGENT;

    #[test]
    fn the_agents_jar_is_built_from_its_sources() {
        let sources =
            [include_str!("hooks/jvm/Agent.java"), include_str!("hooks/jvm/ClassFile.java")];
        let line =
            format!("Sources: {:.32}", forkspec_host::digest::of(sources.concat().as_bytes()));
        assert!(String::from_utf8_lossy(JVM_AGENT).contains(&line), "run scripts/build-jvm-agent");
    }
}
