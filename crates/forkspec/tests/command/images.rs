//! Dockerfiles through the command: what an image says, and when it is built again.

use crate::project::Run;
use crate::stack::stack;

#[test]
fn an_image_s_settings_apply_unless_the_service_has_its_own() {
    let project = stack(
        r#"
        const image = { type: "dockerfile", path: "Dockerfile" };
        export const env = defineEnvironment({ name: "settings", services: {
          plain: { image, setup: (ctx) => sh(ctx, ctx.service, "test -e /tmp/healthy") },
          array: { image, command: ["own", "$A"], env: { B: "own" }, user: "0:5", workdir: "/made/here" },
          string: { image, command: "own words" },
          entry: { image, entrypoint: ["sh", "-c", "echo entry $0 $#"], readyCheck: { type: "exit" } },
          seeded: { image, volumes: [{ target: "/seed" }] },
        } });
        env.test("settings", async (ctx) => {
          expect(await ctx.logs("plain")).toBe("args=default A=image B=image host=own-name id=65534:65534 in /srv\n");
          expect(await ctx.logs("array")).toBe("args=own $A A=image B=own host=own-name id=0:5 in /made/here\n");
          expect(await ctx.logs("string")).toContain("args=/bin/sh -c own words A=");
          expect(await ctx.logs("entry")).toBe("entry sh 0\n");
        });
        env.test("a volume starts with what the image has there", async (ctx) => {
          expect(await sh(ctx, "seeded", "touch /seed/new; cat /seed/file; stat -c '%U %a' /seed")).toBe("seed\nnobody 750");
          await sh(ctx, "seeded", "mountpoint /seed");
        });
        "#,
    );
    let dockerfile = r#"FROM forkspec/debian
        RUN install -d -o nobody -m 750 /seed && echo seed > /seed/file
        COPY start.sh /
        ENV A=image B=image HOSTNAME=own-name
        USER nobody
        WORKDIR /srv
        HEALTHCHECK --interval=5m CMD test -e /tmp/healthy
        ENTRYPOINT ["sh", "/start.sh"]
        CMD ["default"]
    "#;
    let start = r#"echo "args=$* A=$A B=$B host=$HOSTNAME id=$(id -u):$(id -g) in $PWD"
        sleep 0.4; touch /tmp/healthy; exec sleep infinity"#;
    project.file("Dockerfile", dockerfile).file("start.sh", start).test(&[]).passes(2);
}

#[test]
fn editing_a_test_builds_nothing_and_editing_the_app_does() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "build", services: {
          app: { ...idle, image: { type: "dockerfile", content: `FROM forkspec/debian
            COPY . /app
            RUN cat /proc/sys/kernel/random/uuid > /build` } },
        } });
        env.test("reads", async (ctx) => {
          await sh(ctx, "app", "cat /build /app/version");
          expect(await sh(ctx, "app", "ls -A /app")).toBe("version");
        });
        "#,
    );
    let seen =
        |run: &Run| run.test("reads")["events"][0]["stdout"]["text"].as_str().unwrap().to_owned();
    project.write("version", "one");
    let first = seen(&project.test(&[]).passes(1));
    assert!(first.ends_with("\none"), "{first}");

    let unique = project.path().display();
    project.write(
        "forkspec/tests/new.ts",
        &format!("import {{ env }} from '../index'; env.test('{unique}', () => {{}});"),
    );
    project.write(".git/HEAD", &unique.to_string());
    let second = project.test(&[]).passes(2);
    assert_eq!(seen(&second), first);
    assert!(!second.output().contains("build the image"), "{}", second.output());

    project.write("version", "two");
    let third = seen(&project.test(&[]).passes(2));
    assert!(third.ends_with("\ntwo") && third.lines().next() != first.lines().next(), "{third}");
}
