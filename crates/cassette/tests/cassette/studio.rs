//! A project with the fakes `pay` and `mail`, both pointed at one upstream.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Parser;
use forkspec_cassette::{CassetteRecorder, Flags};
use forkspec_model::Result;
use forkspec_model::fake::{Fake, Matching, Mode, Replay, UpstreamRequest, UpstreamResponse};
use tempfile::TempDir;

use crate::upstream::Upstream;

pub const CASSETTE: &str = "forkspec/cassettes/pay.json";

pub struct Studio {
    pub folder: TempDir,
    pub fakes: Vec<Fake>,
    pub upstream: Upstream,
}

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

pub fn flags(args: &[&str]) -> Flags {
    Command::try_parse_from([&["eval"], args].concat()).unwrap().flags
}

/// A flag that gives a secret without spelling it out.
pub fn secret(name: &str, value: &str) -> String {
    let octal: String = value.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    format!("--secret-command={name}=printf '{octal}\\n'")
}

impl Studio {
    pub fn new(answer: impl FnMut(&str) -> Vec<u8> + Send + 'static) -> Self {
        let fake = |key: &str| Fake {
            key: key.into(),
            name: key.into(),
            location: None,
            hostnames: vec![format!("api.{key}.test")],
            replay: Some(Replay {
                mode: Mode::Auto,
                cassette: format!("forkspec/cassettes/{key}.json"),
                secrets: [(key.to_uppercase(), format!("{key}-placeholder"))].into(),
                tokens: Vec::new(),
                matching: Matching::default(),
            }),
        };
        let fakes = vec![fake("pay"), fake("mail")];
        Self { folder: tempfile::tempdir().unwrap(), fakes, upstream: Upstream::start(answer) }
    }

    pub fn replay(&mut self) -> &mut Replay {
        self.fakes[0].replay.as_mut().unwrap()
    }

    pub fn start(&self, args: &[&str]) -> Result<CassetteRecorder> {
        let upstreams =
            ["pay", "mail"].map(|key| format!("--upstream=api.{key}.test={}", self.upstream.url));
        let flags = flags(&[args, &[&upstreams[0], &upstreams[1]]].concat());
        CassetteRecorder::start(&flags, &self.fakes, self.folder.path())
    }

    /// With the secret `1/abc` for `pay`.
    pub fn recorder(&self) -> CassetteRecorder {
        self.start(&[&secret("PAY", "1/abc")]).unwrap()
    }

    /// Makes the calls in one recording, and gives the cassette.
    pub fn record(&self, requests: impl IntoIterator<Item = UpstreamRequest>) -> String {
        let recorder = self.recorder();
        for request in requests {
            recorder.call(request).unwrap();
        }
        assert_eq!(recorder.finish().unwrap(), [CASSETTE]);
        self.cassette()
    }

    pub fn cassette(&self) -> String {
        std::fs::read_to_string(self.folder.path().join(CASSETTE)).unwrap()
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

/// A call to `pay`. `line` is a method and a path.
pub fn request(line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> UpstreamRequest {
    let (method, path) = line.split_once(' ').unwrap();
    UpstreamRequest {
        fake: "pay".into(),
        method: method.into(),
        url: format!("https://api.pay.test{path}"),
        headers: headers.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        body_base64: STANDARD.encode(body),
        position: 0,
    }
}

pub fn get(path: &str) -> UpstreamRequest {
    request(&format!("GET {path}"), &[], "")
}

pub fn body(response: &UpstreamResponse) -> String {
    String::from_utf8(STANDARD.decode(&response.body_base64).unwrap()).unwrap()
}
