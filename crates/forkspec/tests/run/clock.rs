//! The fixtures' `clock`, which the host's pages follow.

use std::path::PathBuf;

use crate::project::{Project, Run};
use crate::{command, link_packages, list, tools};

const START: &str = "--env START=2001-02-03T04:05:06Z";

fn site() -> Project {
    list().file("app/server.cjs", include_str!("clock/server.cjs"))
}

/// That of the newest Playwright, which the oldest can drive too.
fn browser() -> PathBuf {
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
    let files = inside(tools().join("browsers")).flat_map(|it| inside(it.path()));
    let mut files = files.flat_map(|it| inside(it.path())).map(|it| it.path());
    files
        .find(|it| it.ends_with("chrome-headless-shell") || it.ends_with("headless_shell"))
        .unwrap()
}

fn playwright(tool: &str, config: &str) -> Project {
    let project = site().file("pages.cjs", include_str!("clock/pages.cjs"));
    link_packages(&project, "", tool);
    let options = format!(
        r#"baseURL: "http://localhost:3000", launchOptions: {{ executablePath: {:?} }}"#,
        browser()
    );
    let config = format!("workers: 1, fullyParallel: true, use: {{ {options} }}, {config}");
    project.file("playwright.config.js", &format!("module.exports = {{ {config} }};"))
}

#[track_caller]
fn passes(project: &Project, tool: &str, line: &str, count: usize) -> String {
    let run = Run::from(command(project, tool, line).output().unwrap());
    run.exits(0).says(&format!("{count} passed")).output()
}

#[test]
fn playwrights_pages_follow_a_move_and_the_next_test_does_not() {
    for tool in ["playwright", "playwright-oldest"] {
        let project = playwright(tool, "").file("a.spec.js", include_str!("clock/moves.spec.js"));
        let output = passes(&project, tool, "-- playwright test", 7);
        assert!(!output.contains("were not advanced"), "{output}");
    }
}

#[test]
fn pages_begin_at_the_time_that_the_start_and_the_setups_have_left() {
    let project = playwright(
        "playwright",
        r#"globalSetup: "./global.js", projects: [
          { name: "setup", testMatch: "setup.js" },
          { name: "after", testMatch: "a.spec.js", dependencies: ["setup"], use: { storageState: "state.json" } },
        ]"#,
    );
    let imports = r#"const { chromium, test, expect } = require("@playwright/test");
        const { agree, cookies } = require("./pages.cjs");"#;
    let files = [
        (
            "global.js",
            r#"module.exports = async ({ projects: [{ use }] }) => {
              const browser = await chromium.launch(use.launchOptions);
              const page = await browser.newPage();
              await page.goto(use.baseURL);
              expect(await agree(page)).toBe(2001);
              await browser.close();
            };"#,
        ),
        (
            "setup.js",
            r#"test("signs in", async ({ page, forkspec }) => {
              await forkspec.clock.advance("365d");
              await page.goto("/sign-in");
              await page.context().storageState({ path: "state.json" });
            });"#,
        ),
        (
            "a.spec.js",
            r#"for (const name of "ab") test(name, async ({ page }) => {
              await page.goto("/");
              expect([await agree(page), await cookies(page)]).toEqual([2002, "day hour script session"]);
            });"#,
        ),
    ];
    files.iter().for_each(|(name, text)| project.write(name, &format!("{imports}\n{text}")));
    passes(&project, "playwright", &format!("{START} -- playwright test"), 3);
}

#[test]
fn a_suite_that_never_names_the_clock_keeps_its_pages_as_they_are() {
    let spec = r#"const { test, expect } = require("@playwright/test");
        test("plain", async ({ page, forkspec }) => {
          await page.goto("/");
          await forkspec.logs("web");
          expect(await page.evaluate(() => String(Date.now))).toContain("[native code]");
          await forkspec.svc.web.sleep("1000w");
          expect(await page.evaluate(() => Date.now()) - Date.now()).toBeGreaterThan(6e11);
        });"#;
    let project = playwright("playwright", "").file("a.spec.js", spec);
    let output = passes(&project, "playwright", "-- playwright test", 1);
    assert!(output.contains("timers that http://localhost:3000/ set earlier were not advanced"));
}

#[test]
fn stress_pytests_pages_follow_too_and_it_needs_none() {
    let project = site()
        .file("test_pages.py", include_str!("clock/test_pages.py"))
        .file("test_plain.py", include_str!("clock/test_plain.py"));
    let line = format!("{START} -- pytest --base-url http://localhost:3000");
    let output = passes(&project, "pytest", &line, 7);
    assert!(!output.contains("were not advanced"), "{output}");
    passes(&project, "pytest-oldest", &format!("{START} -- pytest test_plain.py"), 3);
}
