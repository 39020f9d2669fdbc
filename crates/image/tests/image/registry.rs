//! Pulling from Debian's docker-registry, on loopback.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use forkspec_image::Images;
use forkspec_model::environment::{ImageSource, Pull};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::fixture::*;

const PASSWORD: &str = "hunter2-canary";

/// Serves `library/greeting:1`.
struct Registry {
    address: String,
    digest: String,
    process: Child,
    fixture: Fixture,
}

impl Registry {
    fn start(needs_login: bool) -> Self {
        let fixture = Fixture::in_shared_home();
        let dockerfile = "FROM forkspec/debian AS debian
            RUN apt-get update && apt-get install -y --no-install-recommends docker-registry
            FROM scratch
            COPY --from=debian /usr/bin/docker-registry /";
        let program = fixture.unpack(&fixture.build(dockerfile).unwrap()).join("docker-registry");

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let storage = json!({ "filesystem": { "rootdirectory": fixture.path("data") } });
        let mut config =
            json!({ "version": "0.1", "storage": storage, "http": { "addr": address } });
        if needs_login {
            let script =
                format!("Bun.password.hashSync('{PASSWORD}', {{ algorithm: 'bcrypt', cost: 4 }})");
            let hash = stdout(toolbox().command("bun").args(["--print", &script]));
            write(&fixture.path("htpasswd"), format!("me:{hash}"));
            config["auth"] =
                json!({ "htpasswd": { "realm": "test", "path": fixture.path("htpasswd") } });
        }
        write(&fixture.path("config.yml"), config.to_string());
        let digest = publish(&fixture, "hello");

        let mut serve = toolbox().command(program.to_str().unwrap());
        serve
            .arg("serve")
            .arg(fixture.path("config.yml"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut registry = Self { address, digest, process: serve.spawn().unwrap(), fixture };
        while TcpStream::connect(&registry.address).is_err() {
            assert_eq!(registry.process.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(20));
        }
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Writes an OCI image into the registry's storage, and returns its digest.
fn publish(fixture: &Fixture, greeting: &str) -> String {
    let store = fixture.path("data/docker/registry/v2");
    let repository = store.join("repositories/library/greeting");
    let blob = |kind: &str, links: &str, bytes: &[u8]| {
        let hex = format!("{:x}", Sha256::digest(bytes));
        write(&store.join(format!("blobs/sha256/{}/{hex}/data", &hex[..2])), bytes);
        write(&repository.join(format!("{links}/sha256/{hex}/link")), format!("sha256:{hex}"));
        let kind = format!("application/vnd.oci.image.{kind}");
        json!({ "mediaType": kind, "digest": format!("sha256:{hex}"), "size": bytes.len() })
    };
    fixture.write("greeting", greeting);
    let tar =
        stdout(Command::new("tar").args(["-c", "greeting"]).current_dir(fixture.path("project")));
    let layer = blob("layer.v1.tar", "_layers", tar.as_bytes());
    let config = json!({
        "architecture": crate::fixture::ARCHITECTURE,
        "os": "linux",
        "config": { "Cmd": ["greet"], "Env": ["SSL_CERT_FILE=/own.crt"] },
        "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
        "history": [{ "created": "2020-01-01T00:00:00Z", "created_by": "tar" }],
    });
    let config = blob("config.v1+json", "_layers", config.to_string().as_bytes());
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let manifest =
        json!({ "schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer] });
    let manifest =
        blob("manifest.v1+json", "_manifests/revisions", manifest.to_string().as_bytes());
    let digest = manifest["digest"].as_str().unwrap();
    write(&repository.join("_manifests/tags/1/current/link"), digest);
    digest.to_owned()
}

#[test]
fn an_image_is_pulled_once_by_tag_or_digest_and_can_be_built_on() {
    let registry = Registry::start(false);
    let fixture = Fixture::new();
    let name = format!("{}/library/greeting", registry.address);
    let image = fixture.pull(&format!("{name}:1")).unwrap();
    assert_eq!(image.config.cmd, ["greet"]);
    assert_eq!(fixture.read(&image, "greeting"), "hello");
    assert_eq!(fixture.pull(&format!("{name}@{}", registry.digest)).unwrap(), image);

    let unknown = fixture.pull(&format!("{name}:2")).unwrap_err().to_string();
    insta::assert_snapshot!(unknown.replace(&registry.address, "registry"));

    // The tag moves. Only `--no-cache` follows it, once, also for a build.
    publish(&registry.fixture, "moved");
    assert_eq!(fixture.pull(&format!("{name}:1")).unwrap(), image);
    fixture.images.rebuild();
    let built = fixture.build(&format!("FROM {name}:1\nCOPY shell /")).unwrap();
    assert_eq!(fixture.read(&built, "greeting"), "moved");

    drop(registry);
    assert_ne!(fixture.pull(&format!("{name}:1")).unwrap(), image);
    let dockerfile = format!(
        "FROM {name}:1\nCOPY shell /\nCOPY --from={name}:1 /greeting /again\nRUN cat /again > /out"
    );
    let built = fixture.build(&dockerfile).unwrap();
    assert_eq!(fixture.read(&built, "out"), "moved");
    assert!(built.config.env.contains(&("SSL_CERT_FILE".into(), "/own.crt".into())));
    assert!(
        fixture.pull(&format!("{name}:3")).unwrap_err().to_string().contains("connection refused")
    );
}

#[test]
fn a_pull_policy_says_when_a_moved_tag_is_followed() {
    let (registry, fixture) = (Registry::start(false), Fixture::new());
    let reference = format!("{}/library/greeting:1", registry.address);
    let run = |source: ImageSource| {
        let images = Images::open(&fixture.path("home"), &toolbox()).unwrap();
        let image = images.get("app", &source, &fixture.project(), &|_| ());
        image.map(|image| fixture.read(&image, "greeting")).map_err(|problem| problem.message)
    };
    let pull = |pull| run(ImageSource::Registry { reference: reference.clone(), pull: Some(pull) });
    assert!(pull(Pull::Never).unwrap_err().contains("is never pulled"));
    assert_eq!(pull(Pull::AfterSecs(3600)).unwrap(), "hello");
    publish(&registry.fixture, "moved");
    assert_eq!([Pull::AfterSecs(3600), Pull::Never].map(|it| pull(it).unwrap()), ["hello"; 2]);

    // It has the tag of its own base, which is then the registry's.
    let mut build = inline(&format!("FROM {reference}\nENV A=1"));
    build.pull = Some(Pull::AfterSecs(0));
    build.tagged = [(reference.clone(), build.clone().into())].into();
    assert_eq!(run(build.into()).unwrap(), "moved");
}

#[test]
fn a_mirror_stands_in_for_the_default_registry() {
    if !is_child() {
        let registry = Registry::start(false);
        let mut child = child("registry::a_mirror_stands_in_for_the_default_registry");
        // Should the mirror be passed over, the request still ends on this machine.
        child.env("https_proxy", "http://127.0.0.1:9").env("HTTPS_PROXY", "http://127.0.0.1:9");
        child.env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
        return assert_passes(
            child.env("FORKSPEC_REGISTRY_MIRROR", format!("http://{}", registry.address)),
        );
    }
    let fixture = Fixture::new();
    assert_eq!(fixture.read(&fixture.pull("greeting:1").unwrap(), "greeting"), "hello");
}

#[test]
fn logins_come_from_dockers_file_or_its_helpers_and_are_never_shown_or_stored() {
    if !is_child() {
        let registry = Registry::start(true);
        let folder = registry.fixture.path("docker");
        let mut child = child(
            "registry::logins_come_from_dockers_file_or_its_helpers_and_are_never_shown_or_stored",
        );
        child.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
        return assert_passes(
            child.env("DOCKER_CONFIG", folder).env("REGISTRY", &registry.address),
        );
    }
    let (address, folder) =
        (env::var("REGISTRY").unwrap(), PathBuf::from(env::var("DOCKER_CONFIG").unwrap()));
    let auth = BASE64_STANDARD.encode(format!("me:{PASSWORD}"));
    let pull = |config: String| {
        write(&folder.join("config.json"), config);
        let fixture = Fixture::new();
        let result = fixture.pull(&format!("{address}/library/greeting:1"));
        let shown = format!("{result:?} {:?}", fixture.progress());
        assert!(!shown.contains(PASSWORD) && !shown.contains(&auth));
        let mut search = Command::new("grep");
        search.args(["-rF", "-e", PASSWORD, "-e", &auth]).arg(fixture.path("home"));
        assert_eq!(search.output().unwrap().status.code(), Some(1));
        result
    };

    let helper = folder.join("docker-credential-test");
    let answer = json!({ "Username": "me", "Secret": PASSWORD });
    write(&helper, format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {address}' ] && echo '{answer}'\n"));
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    for config in [
        json!({ "auths": { &address: { "auth": auth } } }),
        json!({ "auths": { format!("https://{address}/v1/"): { "username": "me", "password": PASSWORD } } }),
        json!({ "auths": { &address: {} }, "credsStore": "test" }),
        json!({ "credHelpers": { &address: "test" }, "credsStore": "missing" }),
    ] {
        assert_eq!(pull(config.to_string()).unwrap().config.cmd, ["greet"]);
    }

    let refused = [
        json!({ "auths": { "other.test": { "auth": auth } } }),
        json!({ "auths": { &address: { "username": "you", "password": PASSWORD } } }),
        json!({ "credsStore": "missing" }),
        json!({ "auths": PASSWORD }),
    ];
    let messages =
        refused.map(|config| pull(config.to_string()).unwrap_err().to_string()).join("\n\n");
    insta::assert_snapshot!(
        messages.replace(&address, "registry").replace(folder.to_str().unwrap(), "~/.docker")
    );
}
