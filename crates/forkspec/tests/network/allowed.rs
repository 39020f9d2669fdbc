//! Every "real" host here is a server of this test's on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::compose;
use crate::project::{Project, Run};

const REPLY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\nreal";

/// Gives its port, and the requests' heads as they come. Each connection gets `greeting`, then its
/// own bytes back.
fn server(greeting: &'static str) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, heads) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
    let (port, seen) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<_>>>::clone(&heads));
    let serve = move |mut stream: &TcpStream| {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let head = Vec::from_iter(lines).join("\n");
        seen.lock().unwrap().push(head);
        stream.write_all(greeting.as_bytes()).and_then(|()| io::copy(&mut reader, &mut stream))
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(&stream));
        }
    });
    (port, heads)
}

/// Gives its port, and a certificate that only it has the key of.
fn secure_server() -> (u16, String) {
    let made = rcgen::generate_simple_self_signed(["tls.real.test".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    #[allow(deprecated)]
    let builder = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = stream.write_all(REPLY.as_bytes());
        }
    });
    (port, made.cert.pem())
}

/// The machine's names are those of `hosts` alone, and its proxy is this test's.
fn test(project: &Project, proxy: u16, args: &[&str]) -> Run {
    let machine = tempfile::tempdir().unwrap();
    std::fs::write(machine.path().join("hosts"), "127.0.0.1 localhost sly.far.test\n").unwrap();
    std::fs::write(
        machine.path().join("resolv.conf"),
        "nameserver 127.0.0.99\noptions timeout:1\n",
    )
    .unwrap();
    let script =
        r#"for f in hosts resolv.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(machine.path());
    command
        .args([env!("CARGO_BIN_EXE_forkspec"), "test", "--no-check", "--engine", "criu"])
        .args(args);
    command.current_dir(project.path()).env_remove("CI").env("no_proxy", "");
    command.env("https_proxy", format!("http://me:p%40ss@127.0.0.1:{proxy}"));
    project.record(command)
}

#[test]
fn allowed_hosts_are_reached_and_their_tests_always_run() {
    let (web, requests) = server(REPLY);
    let (secure, certificate) = secure_server();
    let (echo, _) = server("hello");
    let (proxy, tunnels) = server("HTTP/1.1 200 Connection established\r\n\r\nhello");
    let (unlisted, strays) = server("");
    let project = compose(
        "services: { app: { <<: *node, environment: [NODE_EXTRA_CA_CERTS=/ca.pem], volumes: [./server.cjs:/server.cjs, ./ca.pem:/ca.pem] }, db: { <<: *node, networks: [back] } }\nnetworks: { back: { internal: true } }",
        &format!(
            r#"allowedHosts: [{{ hostname: "*.real.test", ports: [{web}, {echo}, {secure}], address: "127.0.0.1" }}, "*.far.test", "sly.far.test:{unlisted}"],
            blockedHosts: ["ads.real.test"]"#
        ),
        &format!(
            r#"
        import {{ once }} from "node:events";
        import {{ connect }} from "node:net";
        const open = async (host, port) => {{
          const socket = connect(port, host).on("error", () => {{}});
          if (port !== 443) socket.write("hi\r\n\r\n");
          expectRaw("its greeting", String((await once(socket, "data"))[0])).toBe("hello");
          socket.write(Buffer.from([22, 3, 1, 0, 255]));
          expectRaw("its echo", [...(await once(socket, "data"))[0]]).toEqual([22, 3, 1, 0, 255]);
          return {{ closed: new Promise((resolve) => socket.on("close", resolve)) }};
        }};
        const first = env.test("goes out", async (ctx) => {{
          await from(ctx, "app", {{ "http://a.real.test:{web}/app": "real", "https://tls.real.test:{secure}/": "real", "ads.real.test": "ENOTFOUND" }});
          // Nothing on the way stands in for it with the fork's own CA.
          await expect(ctx.fetch("https://tls.real.test:{secure}/")).rejects.toThrow("certificate");
          const page = await ctx.browser();
          await page.goto("http://a.real.test:{web}/page");
          await expect(page.locator("body")).toHaveText("real");
          return [await open("a.real.test", {echo})];
        }});
        twice("finds its connection broken", first, async (ctx) => {{
          await ctx.parent[0].closed;
          await open("b.real.test", {echo});
          await from(ctx, "app", {{ "http://a.real.test:{web}/again": "real" }});
        }});
        env.test("only inherits", {{ dependsOn: first }}, () => expectRaw("one", 1).toBe(1));
        env.test("takes the proxy", () => open("api.far.test", 443).then(() => {{}}));
        env.test("is kept in", async (ctx) => {{
          await from(ctx, "app", {{ "http://a.real.test:{unlisted}/": "closed", "http://sly.far.test:{unlisted}/": "closed", "other.test": "ENOTFOUND" }});
          await from(ctx, "db", {{ "a.real.test": "ENOTFOUND" }});
        }});
        env.test("stays in", (ctx) => from(ctx, "app", {{ "a.real.test": "198.18.0.1" }}));"#
        ),
    )
    .file("ca.pem", &certificate);
    // What a first run has to download doesn't go through this test's proxy.
    project.test(&["--filter", "stays in"]).exits(0);
    let run = test(&project, proxy, &[]).passes(7);
    assert_eq!(run.test("goes out")["unknownHosts"], json!([]));
    let count = |start| requests.lock().unwrap().iter().filter(|it| it.starts_with(start)).count();
    assert_eq!(["GET /app ", "GET /page ", "GET /again "].map(count), [1, 1, 2]);
    let tunnel = "CONNECT api.far.test:443 HTTP/1.1\nHost: api.far.test:443\nProxy-Authorization: Basic bWU6cEBzcw==";
    assert_eq!(*tunnels.lock().unwrap(), [tunnel]);
    assert_eq!(strays.lock().unwrap().len(), 0);
    for warning in ["allowedHosts doesn't have that port", "it leads to 127.0.0.1, which is this"] {
        assert!(run.stderr.contains(warning), "{}", run.output());
    }

    let git = "git init -q -b main . && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a";
    let made = Command::new("sh").args(["-c", git]).current_dir(project.path()).status();
    assert!(made.unwrap().success());
    for flag in ["--affected", "--changed-only"] {
        let listed = project.run(&["list", flag]).exits(0).stdout;
        let line = |name| listed.lines().find(|line| line.contains(name)).unwrap_or_default();
        assert!(line("goes out").contains("it used the real a.real.test"), "{listed}");
        assert!(
            line("only inherits").contains("an ancestor used the real a.real.test"),
            "{listed}"
        );
        assert!(line("takes the proxy").contains("it used the real api.far.test"), "{listed}");
        assert!(!line("stays in").contains("real"), "{listed}");
    }
    test(&project, proxy, &["--reuse", "--filter", "only inherits"]).exits(0);
    let run = test(&project, proxy, &["--reuse", "--filter", "only inherits"]).exits(0);
    assert_eq!((&run.test("goes out")["status"], count("GET /app ")), (&json!("passed"), 3));
    assert!(run.output().contains("its state rests on the real a.real.test"), "{}", run.output());
}

#[test]
fn a_boot_that_used_an_allowed_host_is_never_reused() {
    let (web, requests) = server(REPLY);
    let project = Project::suite(&format!(
        r#"
        export const env = defineEnvironment({{
          name: "boot",
          services: {{}},
          allowedHosts: [{{ hostname: "real.test", ports: [{web}], address: "127.0.0.1" }}],
          setup: (ctx) => ctx.fetch("http://real.test:{web}/"),
        }});
        env.test("stays in", () => expectRaw("one", 1).toBe(1));"#
    ));
    project.test(&["--engine", "criu"]).passes(1);
    let output = project.test(&["--engine", "criu", "--affected"]).passes(1).output();
    for reason in ["selected: the boot used the real real.test", "booting again: its state rests"] {
        assert!(output.contains(reason), "{output}");
    }
    project.test(&["--engine", "replay", "--affected"]).passes(1);
    assert_eq!(requests.lock().unwrap().len(), 3);
}
