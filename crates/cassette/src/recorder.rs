//! The recording of one `eval` or `up`.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_model::fake::{Fake, UpstreamRequest, UpstreamResponse};
use forkspec_model::{Context, Problem, Result};
use forkspec_secret::replace::Replacer;

use crate::file::CassetteFile;
use crate::flags::Flags;
use crate::message::{Request, from_text, to_text};
use crate::recording::FakeRecording;
use crate::secrets::FakeSecrets;
use crate::target::Targets;
use crate::upstream::Client;

/// Nothing is written before [`CassetteRecorder::finish`], so dropping this loses only the new calls.
pub struct CassetteRecorder {
    root: PathBuf,
    secrets: FakeSecrets,
    targets: Targets,
    client: Client,
    recordings: Vec<(String, Mutex<FakeRecording>)>,
    /// The first call that failed.
    failure: Mutex<Option<Problem>>,
    replaced: Mutex<Vec<String>>,
}

impl CassetteRecorder {
    /// Reads the secrets that the flags name. One that they don't name is missed only by a call.
    pub fn start(flags: &Flags, fakes: &[Fake], project_root: &Path) -> Result<Self> {
        let chosen = flags.choose(fakes)?;
        let targets = Targets::read(&flags.upstreams, fakes)?;
        let secrets = FakeSecrets::read(flags, fakes)?;
        let mut recordings = Vec::new();
        for fake in chosen {
            let Some(replay) = &fake.replay else { continue };
            // A call may cost money, so what would stop its being kept is found first.
            let recording = CassetteFile::locate(project_root, &replay.cassette)
                .and_then(|file| file.read())
                .map(|old| FakeRecording::new(fake, replay, fakes, &secrets, old))
                .map_err(|problem| problem.or_at(fake.location.clone()))?;
            recordings.push((fake.key.clone(), Mutex::new(recording)));
        }
        let (root, client, failure) = (project_root.into(), Client::default(), Mutex::default());
        Ok(Self { root, secrets, targets, client, recordings, failure, replaced: Mutex::default() })
    }

    /// The keys of the fakes that record.
    pub fn recording(&self) -> Vec<String> {
        self.recordings.iter().map(|(key, _)| key.clone()).collect()
    }

    /// Makes a call for real. Neither the reply nor the error holds a secret. Several may run at once.
    pub fn call(&self, request: UpstreamRequest) -> Result<UpstreamResponse> {
        self.forward(&request).map_err(|problem| {
            let UpstreamRequest { fake, method, url, .. } = &request;
            let heading = format!("fake \"{fake}\" could not record {method} {url}");
            let told =
                Problem { help: problem.help, ..Problem::new(heading).detail(problem.message) };
            let problem = self.hide_in(told);
            lock(&self.failure).get_or_insert_with(|| problem.clone());
            problem
        })
    }

    /// Writes the cassettes of the fakes that were called, and gives their paths in the project.
    /// If a call failed it writes none, since the app may have gone another way without it.
    pub fn finish(&self) -> Result<Vec<String>> {
        if let Some(problem) = lock(&self.failure).clone() {
            return Err(problem.detail("no cassette was changed"));
        }
        let (mut staged, mut replaced) = (Vec::new(), Vec::new());
        for (_, recording) in &self.recordings {
            let recording = lock(recording);
            if !recording.is_empty() {
                let file = CassetteFile::locate(&self.root, &recording.replay.cassette)?;
                let mut cassette = file.read()?;
                replaced.extend(recording.add_to(&mut cassette)?);
                staged.push(file.stage(&cassette)?);
            }
        }
        *lock(&self.replaced) = replaced;
        staged.into_iter().map(|commit| commit()).collect()
    }

    /// What [`Self::finish`] has kept out of the cassettes: a line for each place, with no value.
    pub fn replaced(&self) -> Vec<String> {
        lock(&self.replaced).clone()
    }

    fn forward(&self, request: &UpstreamRequest) -> Result<UpstreamResponse> {
        let Some((_, recording)) = self.recordings.iter().find(|(key, _)| *key == request.fake)
        else {
            return Err(Problem::new("it is not recording"));
        };
        let headers =
            request.headers.iter().map(|(name, value)| (name.to_lowercase(), from_text(value)));
        let asked = Request {
            method: request.method.to_uppercase(),
            url: request.url.clone(),
            headers: headers.collect(),
            body: STANDARD.decode(&request.body_base64).context("its body is not base64")?,
        };
        if asked.method == "CONNECT" {
            return Err(Problem::new("a tunnel can't be recorded"));
        }
        let (server, sent) = {
            let mut recording = lock(recording);
            let (server, path) = self.targets.find(&recording.fake, &asked.url)?;
            self.secrets.check_complete(&recording.fake)?;
            let sent = recording.prepare(&asked, &server, path)?;
            (server, sent)
        };
        let reply = self.client.send(&server, &sent)?;
        let seen = lock(recording).accept(request.position, asked, &sent, &reply)?;
        let headers =
            seen.headers.into_iter().map(|(name, value)| (name, to_text(&value))).collect();
        Ok(UpstreamResponse {
            status: seen.status,
            headers,
            body_base64: STANDARD.encode(seen.body),
        })
    }

    /// A library's error may quote the URL or the reply.
    fn hide_in(&self, mut problem: Problem) -> Problem {
        let hiders: Vec<Replacer> =
            self.recordings.iter().map(|(_, recording)| lock(recording).hider()).collect();
        let texts =
            problem.details.iter_mut().chain(&mut problem.help).chain([&mut problem.message]);
        for text in texts {
            let hidden = hiders
                .iter()
                .try_fold(text.clone().into_bytes(), |text, hider| hider.replace(&text));
            *text = hidden.map_or("(withheld: it holds a secret)".into(), |text| {
                String::from_utf8_lossy(&text).into()
            });
        }
        problem
    }
}

/// A panic while the lock was held leaves the data usable: each change to it is a single push.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
