use crate::project::Project;

#[test]
fn what_criu_cannot_dump_is_named_and_replayed() {
    let project = Project::suite(
        r#"
        // Datagram sockets with names of their own, one of which is connected to the other.
        const perl = (own, then) => ({
          image: { type: "registry", reference: "forkspec/debian" },
          command: ["perl", "-MSocket", "-e", `$| = 1; socket(S, AF_UNIX, SOCK_DGRAM, 0); bind(S, pack_sockaddr_un("${own}")); ${then}; print "up\n"; sleep`],
          volumes: [{ name: "sockets", target: "/sockets" }],
          readyCheck: { type: "log", pattern: "up" },
        });
        export const env = defineEnvironment({
          name: "unix socket",
          services: {
            server: perl("/sockets/s", ""),
            client: { ...perl("/sockets/c", `connect(S, pack_sockaddr_un("/sockets/s")) or die`), dependsOn: ["server"] },
          },
        });
        const add = async (ctx) => (await ctx.exec("server", "printf x >> /marks; cat /marks")).stdout;
        const parent = env.test("parent", async (ctx) => expect(await add(ctx)).toBe("x"));
        for (const name of ["a", "b"]) {
          env.test(name, { dependsOn: parent }, async (ctx) => expect(await add(ctx)).toBe("xx"));
        }
        "#,
    );
    let cause =
        r#"" can't be snapshotted: process "perl": it holds a Unix socket that another service"#;

    let run = project.test(&[]).passes(3);
    assert_eq!(run.record["engine"], "replay");
    assert!(
        run.record["warnings"][0]["message"].as_str().unwrap().contains(cause),
        "{}",
        run.output()
    );

    let run = project.test(&["--engine", "criu"]).exits(2);
    assert!(run.record["error"]["message"].as_str().unwrap().contains(cause), "{}", run.output());
    assert!(run.stderr.contains("--engine replay"));
}
