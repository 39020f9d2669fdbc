//! Images that other services build or that only the user's Docker has, through the real command.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::{env, thread};

use forkspec_host::Home;
use forkspec_toolbox::Toolbox;
use forkspec_toolbox::parts::builder;

use crate::daemon::Docker;
use crate::project::{Project, Run};

/// A test for each service, which prints its `/seen`.
fn project(compose: &str, services: &[&str]) -> Project {
    let suite = format!(
        r#"import {{ fromCompose }} from "forkspec/components";
        export const env = defineEnvironment({{ name: "images", services: fromCompose("compose.yaml") }});
        for (const key of {services:?}) env.test(key, (ctx) => ctx.exec(key, "cat /seen"));"#
    );
    Project::suite(&suite).file("compose.yaml", compose)
}

fn seen(run: &Run, service: &str) -> String {
    run.test(service)["events"][0]["stdout"]["text"].as_str().unwrap().replace('\n', " ")
}

#[test]
fn stress_a_service_builds_on_others_and_selection_sees_all_that_it_reads() {
    let compose = "services:
      app:
        command: sleep infinity
        build:
          context: app
          args: { TAG: '1' }
          additional_contexts: [tools=service:tools, shared=./shared, os=docker-image://forkspec/debian]
      base: { image: 'shop/base:1', build: base, profiles: [build] }
      tools: { build: tools, scale: 0 }";
    let app = "ARG TAG\nFROM shop/base:$TAG\nCOPY --from=tools /tool /\nCOPY --from=shared used /
        COPY --from=os /etc/hostname /os\nRUN cat /base /tool /used /triggered /os > /seen";
    let project = project(compose, &["app"])
        .file("app/Dockerfile", app)
        .file("base/Dockerfile", "FROM forkspec/debian\nCOPY base /\nONBUILD COPY triggered /")
        .file("tools/Dockerfile", "FROM scratch\nCOPY tool /");
    let files = ["base/base", "tools/tool", "shared/used", "app/triggered"];
    files.iter().for_each(|file| project.write(file, "1\n"));
    assert_eq!(seen(&project.test(&["--affected"]).passes(1), "app"), "1 1 1 1 localhost ");

    project.write("shared/unused", "");
    assert_eq!(project.test(&["--affected"]).statuses(), [("app", "unaffected")]);
    for (index, file) in files.iter().enumerate() {
        project.write(file, "2\n");
        let expected = format!("{}{}localhost ", "2 ".repeat(index + 1), "1 ".repeat(3 - index));
        assert_eq!(seen(&project.test(&["--affected"]).passes(1), "app"), expected, "{file}");
    }

    project.write("base/Dockerfile", "FROM forkspec/debian\nRUN false");
    let refusal = project.test(&[]).exits(2).output();
    assert!(refusal.contains("at base/Dockerfile:2:1"), "{refusal}");
}

#[test]
fn stress_an_image_of_the_user_s_docker_is_used_and_its_change_selects_every_test() {
    // No registry answers there.
    let name = "127.0.0.1:1/only-local";
    let compose = format!(
        "services:
          runs: {{ image: '{name}', pull_policy: never }}
          builds: {{ build: {{ dockerfile_inline: \"FROM {name}\\nRUN echo built >> /seen\" }} }}"
    );
    let (docker, project) = (Docker::shared(), project(&compose, &["runs", "builds"]));
    let publish = |word: &str| {
        let dockerfile = format!(
            "{}\nCOPY --from=debian /bin/sleep /bin\nRUN echo {word} > /seen\nCMD [\"sleep\", \"infinity\"]",
            super::BASE
        );
        docker
            .run(&Project::empty().file("Dockerfile", &dockerfile), &["build", "-t", name, "."])
            .exits(0);
    };
    // That daemon's socket is in its own root, which a run can't see.
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten().map(OwnedFd::from) {
            let mut relay = docker.command(&env::temp_dir(), "docker");
            relay.args(["system", "dial-stdio"]).stdin(stream.try_clone().unwrap()).stdout(stream);
            thread::spawn(move || relay.status());
        }
    });
    let toolbox = Toolbox::ensure(&Home::location(), &|_| ()).unwrap();
    let client = builder::part().ensure(&toolbox, &|_| ()).unwrap();
    let test = |socket: &Path| {
        let mut command = project.command(&["test", "--no-check", "--affected"]);
        command.env("DOCKER_HOST", format!("unix://{}", socket.display()));
        command.env("PATH", format!("{}:{}", client.display(), env::var("PATH").unwrap()));
        project.record(command)
    };

    for word in ["first", "second"] {
        publish(word);
        let run = test(&socket).passes(2);
        assert_eq!(
            [seen(&run, "runs"), seen(&run, "builds")],
            [format!("{word} "), format!("{word} built ")]
        );
        assert_eq!(test(&socket).statuses(), [("runs", "unaffected"), ("builds", "unaffected")]);
    }
    let refusal = test(&folder.path().join("stopped")).exits(2).output();
    assert!(
        refusal.contains(&format!("{name} is never pulled")) || refusal.contains("can't pull"),
        "{refusal}"
    );
}
