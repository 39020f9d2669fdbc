//! Environments that can't be built or booted.

use insta::assert_snapshot;

use crate::stack::stack;

/// Beside a service that would keep the boot waiting for a day.
fn refusal(service: &str) -> String {
    let run = stack(&format!(
        r#"
        export const env = defineEnvironment({{ name: "broken", services: {{
          slow: {{ ...idle, readyCheck: {{ type: "tcp", port: 1, timeoutSecs: 86400 }} }},
          app: {service},
        }} }});
        env.test("never runs", () => {{}});
        "#
    ))
    .test(&[]);
    assert_eq!(run.statuses(), [("never runs", "skipped")], "{}", run.output());
    assert!(run.stderr.contains(run.record["error"]["message"].as_str().unwrap()));
    run.refusal()
}

#[test]
fn a_failed_build() {
    let dockerfile = r"FROM forkspec/debian\nRUN echo no compiler here; exit 3";
    assert_snapshot!(refusal(&format!(
        r#"{{ image: {{ type: "dockerfile", content: "{dockerfile}" }} }}"#
    )));
}

#[test]
fn a_service_that_ends() {
    let services = [
        r#"{ image: debian, command: "echo DATABASE_URL is not set >&2; exit 3", ports: [80] }"#,
        r#"{ image: debian, command: "true" }"#,
        r#"{ image: debian, command: "echo bad migration; exit 1", readyCheck: { type: "exit" } }"#,
    ];
    assert_snapshot!(services.map(refusal).join("\n"));
}

#[test]
fn a_service_that_can_not_start() {
    let services = [
        r#"{ image: debian, command: ["serve"] }"#,
        r#"{ ...idle, user: "ghost" }"#,
        r#"{ ...idle, volumes: [{ source: "forkspec/index.ts", target: "/etc" }] }"#,
    ];
    assert_snapshot!(services.map(refusal).join("\n"));
}

#[test]
fn a_service_that_is_never_ready() {
    // Perl listens at once, even on a busy machine.
    let perl = |address: &str, check: &str| {
        format!(
            r#"{{ image: debian, readyCheck: {{ {check}, timeoutSecs: 1.5 }},
            command: ["perl", "-MIO::Socket::INET", "-e", `$s = IO::Socket::INET->new(LocalAddr => "{address}", Listen => 9); warn "up\\n"; sleep`] }}"#
        )
    };
    let services = [
        perl("127.0.0.1:3000", r#"type: "http", port: 3000, path: "/health""#),
        perl("0.0.0.0:8080", r#"type: "tcp", port: 80"#),
        perl("0.0.0.0:80", r#"type: "http", port: 80"#),
        perl("0.0.0.0:80", r#"type: "exec", command: "echo not yet; false""#),
        perl("0.0.0.0:80", r#"type: "log", pattern: "ready""#),
    ];
    let refusals = std::thread::scope(|scope| {
        services
            .each_ref()
            .map(|service| scope.spawn(|| refusal(service)))
            .map(|run| run.join().unwrap())
    });
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn a_setup_that_fails() {
    let service = r#"{ image: debian, command: "echo no table of users; exec sleep infinity",
            readyCheck: { type: "log", pattern: "users" },
            setup: async (ctx) => expect((await ctx.exec("app", "exit 4")).exitCode).toBe(0) }"#;
    assert_snapshot!(refusal(service));
}
