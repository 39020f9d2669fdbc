use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use forkspec_context::Project;
use forkspec_image::{ImageConfig, Images};
use forkspec_model::environment::{Build, Dockerfile, ImageSource};
use sha2::{Digest, Sha256};

use crate::fixture::*;

fn with_arg(dockerfile: &str, value: &str) -> ImageSource {
    ImageSource::from(Build { args: [("V".into(), value.into())].into(), ..inline(dockerfile) })
}

#[test]
fn the_configuration_is_dockers() {
    let fixture = Fixture::new();
    let dockerfile = r#"FROM scratch
        ENV PATH=/bin A="b=c d"
        USER 5:6
        WORKDIR /srv
        SHELL ["/bin/bash", "-ec"]
        HEALTHCHECK --interval=5s CMD test -f ready
        ENTRYPOINT ["tini", "--"]
        CMD serve $A"#;
    let strings = |items: &[&str]| items.iter().map(|item| item.to_string()).collect::<Vec<_>>();
    let expected = ImageConfig {
        entrypoint: strings(&["tini", "--"]),
        cmd: strings(&["/bin/bash", "-ec", "serve $A"]),
        env: vec![("PATH".into(), "/bin".into()), ("A".into(), "b=c d".into())],
        user: Some("5:6".into()),
        workdir: Some("/srv".into()),
        healthcheck: Some(strings(&["/bin/bash", "-ec", "test -f ready"])),
        health_times: forkspec_model::lifecycle::HealthTimes {
            interval_ms: Some(5000),
            ..Default::default()
        },
        exposed_ports: vec![],
        volumes: vec![],
        stop_signal: None,
    };
    assert_eq!(fixture.build(dockerfile).unwrap().config, expected);

    let healthcheck =
        |line| fixture.build(&format!("{dockerfile}\n{line}")).unwrap().config.healthcheck;
    assert_eq!(healthcheck(r#"HEALTHCHECK CMD ["ping", "a b"]"#), Some(strings(&["ping", "a b"])));
    assert_eq!(healthcheck("HEALTHCHECK NONE"), None);
}

#[test]
fn only_a_change_in_what_is_sent_rebuilds_and_earlier_layers_are_reused() {
    let fixture = Fixture::new();
    let dockerfile = format!("{SHELL}RUN echo first step\nCOPY . /app");
    fixture.write(".dockerignore", "*.log");
    fixture.write("main.js", "1");
    let first = fixture.build(&dockerfile).unwrap();
    insta::assert_snapshot!(fixture.progress().join("\n"), @r"
    [1/3] COPY shell /
    [2/3] RUN echo first step
    first step
    [3/3] COPY . /app
    ");

    for unsent in ["debug.log", "forkspec/tests/a.ts", ".git/HEAD", ".forkspec/run.json"] {
        fixture.write(unsent, "new");
    }
    fixture.write("main.js", "1");
    assert_eq!(fixture.build(&dockerfile).unwrap(), first);
    assert_eq!(fixture.progress(), [""; 0]);

    fixture.write("main.js", "2");
    let second = fixture.build(&dockerfile).unwrap();
    assert!(!fixture.progress().contains(&"first step".into()));
    assert_ne!(second.id, first.id);
    let app = fixture.unpack(&second).join("app");
    assert_eq!(names(&app), [".dockerignore", "main.js", "shell"]);
    assert_eq!(fs::read_to_string(app.join("main.js")).unwrap(), "2");
}

#[test]
fn a_dockerfile_by_path_with_its_own_ignore_file_a_context_and_a_target() {
    let fixture = Fixture::new();
    let dockerfile = "\u{feff}FROM 127.0.0.1:1/unreachable AS unused\r\n\
        FROM scratch AS Files\r\nCOPY . \\\r\n /all\r\n\
        FROM scratch AS app\r\nCOPY --link --from=files /all /\r\nCOPY optional* /\r\n\
        FROM 127.0.0.1:1/unreachable\r\n";
    fixture.write("docker/api.Dockerfile", dockerfile);
    fixture.write(
        "docker/api.Dockerfile.dockerignore",
        "\u{feff}*\r\n!**.go\r\n!app/\\[id\\]/page.tsx\r\n",
    );
    for file in [".dockerignore", "main.go", "main_test.go", "notes.txt", "app/[id]/page.tsx"] {
        fixture.write(&format!("api/{file}"), "main.go");
    }
    let build = Build {
        dockerfile: Dockerfile::Path("docker/api.Dockerfile".into()),
        context: "api".into(),
        exclude: vec!["*_test.go".into()],
        target: Some("app".into()),
        ..inline("")
    };
    let root = fixture.unpack(&fixture.get(&ImageSource::from(build)).unwrap());
    assert_eq!(names(&root), ["app", "main.go"]);
    assert!(root.join("app/[id]/page.tsx").is_file());
}

#[test]
fn heredocs_mean_what_they_do_in_docker() {
    let fixture = Fixture::new();
    let dockerfile = format!(
        r#"{SHELL}ARG V=1
COPY <<EOF /expanded
{{"it's": "$V", "kept": "\$V"}}

# not a comment
EOF
COPY --chmod=755 <<-'first' <<second /two/
	"$V"
	first
2
second
RUN <<EOF
echo "it's $V" > /plain
EOF
RUN <<EOF
#!/bin/sh -e
echo $- > /script
EOF
RUN cat <<A > /both && cat <<"B" >> /both
$V
A
$V
B
"#
    );
    let root = fixture.unpack(&fixture.build(&dockerfile).unwrap());
    let read = |path| fs::read_to_string(root.join(path)).unwrap();
    assert_eq!(read("expanded"), "{\"it's\": \"1\", \"kept\": \"$V\"}\n\n# not a comment\n");
    assert_eq!([read("two/first"), read("two/second")], ["\"$V\"\n", "2\n"]);
    assert_eq!(root.join("two/first").metadata().unwrap().mode() & 0o777, 0o755);
    assert_eq!([read("plain"), read("script"), read("both")], ["it's 1\n", "e\n", "1\n$V\n"]);
}

#[test]
fn a_changed_heredoc_or_argument_is_never_answered_from_the_cache() {
    let fixture = Fixture::new();
    let uses = [
        "RUN <<EOF\necho BODY $V > /out\nEOF",
        "RUN <<EOF\n#!/bin/sh\necho BODY $V > /out\nEOF",
        "COPY <<EOF /out\nBODY $V\nEOF",
        "FROM shell\nARG G\nRUN echo BODY $G > /out",
        "ENV COPY=$V\nFROM shell\nRUN echo BODY $COPY > /out",
    ];
    for instruction in uses {
        for (body, value) in [("a", "1"), ("b", "1"), ("b", "2")] {
            let dockerfile =
                format!("ARG V\nARG G=$V\n{SHELL}ARG V\n{}", instruction.replace("BODY", body));
            let image = fixture.get(&with_arg(&dockerfile, value)).unwrap();
            assert_eq!(fixture.read(&image, "out"), format!("{body} {value}\n"), "{instruction}");
        }
    }
    for user in ["1", "2"] {
        let image = fixture.get(&with_arg("ARG V\nFROM scratch\nARG V\nUSER $V", user)).unwrap();
        assert_eq!(image.config.user.unwrap(), user);
    }
}

#[test]
fn a_step_is_shown_without_a_long_argument_s_value() {
    let fixture = Fixture::new();
    fixture.get(&with_arg(&format!("{SHELL}ARG V\nRUN true $V"), "npm_0123456789")).unwrap();
    assert_eq!(fixture.progress()[1], "[2/2] RUN true ${V}");
}

#[test]
fn a_changed_mount_is_never_answered_from_the_cache() {
    let fixture = Fixture::new();
    for mount in ["target=/m", "type=bind,source=data,target=/m/data", "from=data,target=/m"] {
        let dockerfile = format!(
            "FROM scratch AS data\nCOPY data /data\n{SHELL}\
             RUN --mount={mount} --mount=type=bind,source=shell,target=/other <<EOF\ncat /m/data > /out\nEOF"
        );
        for content in ["1", "2"] {
            fixture.write("data", content);
            assert_eq!(
                fixture.read(&fixture.build(&dockerfile).unwrap(), "out"),
                content,
                "{mount}"
            );
        }
    }
}

#[test]
fn a_file_of_the_same_size_and_time_is_not_taken_for_the_same_file() {
    let (fixture, time) = (Fixture::new(), std::time::SystemTime::now());
    for content in ["1", "2"] {
        // Another project, since a frozen copy goes by the same signs.
        let (file, frozen) =
            (fixture.path(content).join("data"), fixture.path("frozen").join(content));
        write(&file, content);
        fs::File::open(&file).unwrap().set_modified(time).unwrap();
        let project = Project::freeze(&fixture.path(content), "forkspec", &frozen).unwrap();
        let source = inline("FROM scratch\nCOPY data /").into();
        let image = fixture.images.get("app", &source, &project, &|_| ()).unwrap();
        assert_eq!(fixture.read(&image, "data"), content);
    }
}

#[test]
fn an_added_url_is_asked_for_in_each_run_unless_a_checksum_pins_it() {
    let (fixture, content) = (Fixture::new(), Arc::new(Mutex::new("1")));
    let served = content.clone();
    let (url, _) = serve(move |_| Some(served.lock().unwrap().as_bytes().into()));
    let run = |flags: &str| {
        let images = Images::open(&fixture.path("home"), &toolbox()).unwrap();
        let source = inline(&format!("FROM scratch\nADD {flags} {url}/data /")).into();
        fixture.read(&images.get("app", &source, &fixture.project(), &|_| ()).unwrap(), "data")
    };
    let pinned = format!("--checksum=sha256:{:x}", Sha256::digest("1"));
    assert_eq!([run(""), run(&pinned)], ["1", "1"]);
    *content.lock().unwrap() = "2";
    assert_eq!([run(""), run(&pinned)], ["2", "1"]);
}

#[test]
fn images_that_are_built_from_each_other_are_refused() {
    let (a, b) = (inline("FROM b"), inline("FROM a"));
    let tagged = [("a".into(), a.clone().into()), ("b".into(), b.into())].into();
    let problem = Fixture::new().get(&Build { tagged, ..a }.into()).unwrap_err();
    assert!(problem.message.contains("built from each other"), "{problem}");
}

#[test]
fn a_stage_without_a_cache_is_built_in_each_run_and_the_others_are_not() {
    let fixture = Fixture::new();
    let mut build = inline(&format!("{SHELL}RUN echo kept\nFROM shell AS top\nRUN echo again"));
    build.steps.no_cache = Some(vec!["top".into()]);
    let source = build.into();
    fixture.get(&source).unwrap();
    let (next_run, lines) =
        (Images::open(&fixture.path("home"), &toolbox()).unwrap(), Mutex::new(vec![]));
    let show = |line: &str| lines.lock().unwrap().push(line.to_owned());
    next_run.get("app", &source, &fixture.project(), &show).unwrap();
    let has = |line: &str| lines.lock().unwrap().contains(&line.to_owned());
    assert_eq!((has("kept"), has("again")), (false, true));
}

#[test]
fn the_bridge_of_the_hosts_own_docker_is_left_alone() {
    if is_child() {
        Fixture::new().build(&format!("{SHELL}RUN --network=none true")).unwrap();
        return assert!(fs::read_to_string("/proc/net/dev").unwrap().contains("docker0"));
    }
    let test = child("building::the_bridge_of_the_hosts_own_docker_is_left_alone");
    let mut command = Command::new("unshare");
    command.args(["--net", "sh", "-ec", "ip link add docker0 type bridge; exec \"$@\"", "sh"]);
    assert_passes(command.arg(test.get_program()).args(test.get_args()).env("IS_CHILD", "1"));
}

#[test]
fn a_cache_mount_outlives_a_build_and_stays_out_of_the_image() {
    let fixture = Fixture::new();
    let dockerfile = format!(
        "{SHELL}ARG V\nRUN --mount=type=cache,target=/c echo $V >> /c/log; cat /c/log > /out"
    );
    fixture.get(&with_arg(&dockerfile, "1")).unwrap();
    let root = fixture.unpack(&fixture.get(&with_arg(&dockerfile, "2")).unwrap());
    assert_eq!(fs::read_to_string(root.join("out")).unwrap(), "1\n2\n");
    assert!(!root.join("c/log").exists());
}

#[test]
fn a_copy_may_name_what_is_left_out_or_go_through_a_symlink() {
    let fixture = Fixture::new();
    fixture.write(".git/HEAD", "main");
    fixture.write("forkspec/seed.sql", "select");
    fixture.write("real/conf", "on");
    fixture.write("run.sh", "");
    symlink("real", fixture.path("project/link")).unwrap();
    let dockerfile = "FROM scratch\nCOPY .git/HEAD forkspec/seed.sql link/conf run.sh /";
    for mode in [0o644, 0o755] {
        fs::set_permissions(fixture.path("project/run.sh"), fs::Permissions::from_mode(mode))
            .unwrap();
        let root = fixture.unpack(&fixture.build(dockerfile).unwrap());
        assert_eq!(names(&root), ["HEAD", "conf", "run.sh", "seed.sql"]);
        assert_eq!(root.join("run.sh").metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn a_failed_build_names_the_service_the_step_and_its_output() {
    let fixture = Fixture::new();
    fixture.write(".dockerignore", "secret.env");
    fixture.write("secret.env", "");
    fixture.write(
        "Dockerfile",
        &format!("{SHELL}RUN echo fine\nRUN echo compiling; \\\n echo broken >&2; exit 3"),
    );
    let by_path = |path: &str| {
        fixture.get(&ImageSource::from(Build {
            dockerfile: Dockerfile::Path(path.into()),
            ..inline("")
        }))
    };
    let failures = [
        by_path("Dockerfile"),
        by_path("Dockerfle"),
        fixture.build("FROM scratch\nCOPY secret.env /"),
        fixture.build("FROM scratch\nCOPY --parent shell/bin /"),
        fixture.build(&format!("{SHELL}FROM scratch\nCOPY --from=shell /missing /")),
        fixture.build(&format!("{SHELL}RUN --mount=source=missing,target=/m true")),
        fixture.build(&format!("{SHELL}RUN [\"missing\"]")),
        fixture.build("FROM forkspec/python"),
    ];
    insta::assert_snapshot!(failures.map(|failure| failure.unwrap_err().to_string()).join("\n\n"));
}

#[test]
fn of_the_hosts_loopback_a_step_reaches_only_its_proxy_and_what_it_has_a_name_for() {
    let serve = |address: &str| {
        let listener = TcpListener::bind(address).unwrap();
        let own = listener.local_addr().unwrap();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|mut it| drop(writeln!(it, "hello")))
        });
        own
    };
    if !is_child() {
        let mut child = child(
            "building::of_the_hosts_loopback_a_step_reaches_only_its_proxy_and_what_it_has_a_name_for",
        );
        let proxy = serve("127.0.1.1:0");
        return assert_passes(
            child
                .env("ftp_proxy", format!("http://{proxy}"))
                .env("PROXY_PORT", proxy.port().to_string()),
        );
    }
    let (fixture, other) = (Fixture::new(), serve("127.0.0.1:0").port());
    for file in ["bin/bash", &format!("lib/{}-linux-gnu/libtinfo.so.6", env::consts::ARCH)] {
        fs::copy(toolbox().root().join(file), fixture.path("project/shell").join(file)).unwrap();
    }
    let proxy = env::var("PROXY_PORT").unwrap();
    let ask = format!(
        "for at in 127.0.1.1/{proxy} 127.0.0.1/{other} mine/{other}; do cat </dev/tcp/$at || echo no; done >/out"
    );
    let mut build = inline(&format!("{SHELL}RUN {:?}", ["bash", "-c", &ask]));
    build.steps.extra_hosts.insert("mine".into(), vec!["host-gateway".into()]);
    let image = fixture.get(&build.into()).unwrap();
    assert_eq!(fixture.read(&image, "out"), "hello\nno\nhello\n");
}

#[test]
fn a_build_sees_the_hosts_proxy_and_ca_but_the_image_keeps_neither() {
    let certificate = "-----BEGIN CERTIFICATE-----\nb3VyIG93biBDQQ==\n-----END CERTIFICATE-----\n";
    let fixture = Fixture::new();
    if !is_child() {
        write(&fixture.path("ca.pem"), format!("-----BEGIN PRIVATE KEY-----\n{certificate}"));
        let mut child =
            child("building::a_build_sees_the_hosts_proxy_and_ca_but_the_image_keeps_neither");
        child.env("https_proxy", "http://127.0.0.1:9").env_remove("HTTPS_PROXY");
        return assert_passes(child.env("NODE_EXTRA_CA_CERTS", fixture.path("ca.pem")));
    }
    // The wildcards keep the values out of the image's history.
    let step = "case \"$HTTPS_PROXY $(cat $SSL_CERT_FILE)\" in \
        *PRIVATE?KEY*) exit 1;; http://127.0.0.1?9\\ *b3VyIG93biBDQ?==*) ;; *) exit 2;; esac";
    let image = fixture.build(&format!("{SHELL}USER 1000:1000\nRUN {step}")).unwrap();

    assert_eq!(image.config.env.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["PATH"]);
    let mut search = Command::new("grep");
    search.args(["-rlF", "-e", "127.0.0.1:9", "-e", "b3VyIG93biBDQQ"]).arg(fixture.path("home"));
    assert_eq!(search.output().unwrap().status.code(), Some(1));
}
