//! Tells whose each use of a file was, and adds a test's inputs up.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use forkspec_model::api::HostInputs;
use forkspec_sandbox::host_command::FileEvent;
use forkspec_select::{HostRead, HostUse};

use super::broker::Broker;
use super::client::Client;
use super::inputs::source_of;

/// They open no source that their own records call unchanged, or have a daemon open it.
const BUILD_TOOLS: [&str; 17] = [
    "bazel", "cargo", "cmake", "docker", "dotnet", "gradle", "gradlew", "make", "mix", "mvn",
    "mvnw", "ninja", "nx", "sbt", "swift", "tsc", "turbo",
];

impl Broker<'_> {
    /// Waits up to `limit` for a command to use a file, and notes it.
    pub fn follow_files(&self, command: &Client, limit: Duration) {
        match command.watch.get() {
            Some(Some(watch)) => watch.watcher.wait(limit),
            _ => std::thread::sleep(limit),
        }
        self.take_file_events(command);
    }

    pub fn begin_reads(&self, client: &Client) {
        self.catch_up(client);
        let mut reads = client.reads.lock().unwrap();
        (reads.recent, reads.recent_unknown) = Default::default();
    }

    /// All that the client's state, or its running test, has used on the host, by absolute paths.
    pub fn host_use(&self, client: &Client, inputs: HostInputs) -> HostUse {
        self.catch_up(client);
        let mut used = HostUse::clone(&client.place().state.used);
        let mut reads = client.reads.lock().unwrap();
        reads.all.reads.extend(inputs.loaded.into_iter().map(HostRead::File));
        reads.all.reads.extend(inputs.looked.into_iter().map(HostRead::Presence));
        let unused: HashSet<_> = inputs.unused.iter().map(Path::new).collect();
        let counts =
            |read: &&HostRead| read.path().is_some_and(|it| !unused.contains(&*source_of(it)));
        used.reads.extend(reads.all.reads.iter().filter(counts).chain(&reads.recent).cloned());
        let unknown = inputs.unknown.or(reads.all.unknown.clone()).or(reads.recent_unknown.clone());
        HostUse { unknown: used.unknown.or(unknown), ..used }
    }

    pub fn give_up_on_inputs(&self, client: &Client, why: String) {
        let (is_testing, mut reads) = (client.is_testing(), client.reads.lock().unwrap());
        match is_testing {
            true => reads.recent_unknown.get_or_insert(why),
            false => reads.all.unknown.get_or_insert(why),
        };
    }

    fn catch_up(&self, client: &Client) {
        self.take_file_events(client);
        if self.commands.redirect.has_gone_outside(client.group.id) {
            self.give_up_on_inputs(
                client,
                "it used a server that is not in the environment".into(),
            );
        }
    }

    /// Of the whole command that the client is a part of.
    fn take_file_events(&self, client: &Client) {
        let clients = || {
            let all = self.run.clients.lock().unwrap();
            Vec::from_iter(all.values().filter(|it| Arc::ptr_eq(&it.watch, &client.watch)).cloned())
        };
        // Its command has not started yet, or is only just starting.
        let Some(watch) = client.watch.get().map(Option::as_ref) else { return };
        let _taking = watch.map(|watch| watch.taking.lock().unwrap());
        let Some(Ok(events)) = watch.map(|watch| watch.watcher.take()) else {
            let why = || Some("the files that it read could not be watched".into());
            return clients().iter().for_each(|it| it.reads.lock().unwrap().all.unknown = why());
        };
        for events in events.chunk_by(|one, next| one.pid == next.pid) {
            let own = self.commands.group_of(events[0].pid).and_then(|group| self.client(group));
            // A process that has ended may have been anyone's.
            for reader in own.map_or_else(clients, |own| vec![own]) {
                events.iter().for_each(|event| self.note_read(&reader, event));
            }
            events.iter().for_each(|event| self.writes.note(event));
        }
    }

    fn note_read(&self, client: &Client, event: &FileEvent) {
        let Some(path) = event.path.to_str().map(String::from) else {
            return self.give_up_on_inputs(client, "it read a file whose name is not UTF-8".into());
        };
        let is_testing = client.is_testing();
        let tool = BUILD_TOOLS.iter().find(|name| event.is_run && event.path.ends_with(name));
        if let Some(tool) = tool.filter(|_| is_testing) {
            self.give_up_on_inputs(client, format!("it ran {tool}, whose inputs are not known"));
        }
        let read = match event.is_folder {
            // A runner lists folders to find its tests. A whole command depends on all names anyway.
            true if !is_testing || client.parent.is_none() => return,
            true => HostRead::Listing(path),
            false => HostRead::File(path),
        };
        let mut reads = client.reads.lock().unwrap();
        reads.recent.extend(is_testing.then(|| read.clone()));
        reads.all.reads.insert(read);
    }
}
