use crate::{selected_by, suite};

const SCRIPT: &str = r#"// a remark
const say = (text) => { document.querySelector("p").textContent = text; };
function greet() {
  say("in greet é😀");
}
function leave() {
  sessionStorage.note = "in leave";
}
function idle() {
  say("in idle");
}
function show() {
  say(`${leave}`);
}
function work() {
  new Worker("/worker.js").onmessage = ({ data }) => say(data);
}
"#;

const PAGE: &str = r#"<meta charset="utf-8"><script src="/page.js"></script><p></p>
<button onclick="greet()">Greet</button><button onclick="work()">Work</button>
<button onclick="show()">Show</button>
<form action="/done" onsubmit="leave()"><button>Leave</button></form>"#;

const SERVER: &str = r#"const fs = require("fs"), kept = {};
const read = (path) => kept[path] ??= fs.readFileSync(path);
require("http").createServer(({ url }, response) => {
  response.setHeader("content-type", url.endsWith(".js") ? "text/javascript" : "text/html");
  response.end(url.startsWith("/done") ? "<p>done" : read(`/app${url.match(/.*\.js/)?.[0] ?? "/index.html"}`));
}).listen(80);
"#;

#[test]
fn a_page_counts_by_function_until_it_leaves_its_site() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "browser", services: { app: {
            image: { type: "registry", reference: "forkspec/node" }, volumes: [{ source: "app", target: "/app" }],
            command: ["node", "/app/server.js"], readyCheck: { type: "http", port: 80 }, coverage: browser(),
        } } });
        const open = env.test("open", async (ctx) => {
            const page = await ctx.browser();
            await page.goto("http://app/");
            await expect(page.getByRole("button", { name: "Greet" })).toBeVisible();
        });
        for (const [name, text] of [["Greet", "greet"], ["Work", "worker"], ["Leave", "done"], ["Show", "function"]]) {
            env.test(name.toLowerCase(), { dependsOn: open }, async (ctx) => {
                const page = await ctx.browser();
                await page.getByRole("button", { name }).click();
                await expect(page.locator("p")).toContainText(text);
            });
        }
        env.test("reload", { dependsOn: open }, async (ctx) => {
            const page = await ctx.browser();
            await page.getByRole("button", { name: "Show" }).click();
            await page.reload();
        });
        env.test("away", { dependsOn: open }, async (ctx) => {
            await (await ctx.browser()).goto("data:text/html,elsewhere");
        });
        env.test("fetch", async (ctx) => {
            await (await ctx.browser()).goto("http://app/");
            await get("http://app/page.js?again")(ctx);
        });"#,
    )
    .file("app/server.js", SERVER)
    .file("app/index.html", PAGE)
    .file("app/page.js", SCRIPT)
    .file("app/worker.js", "function answer() {\n  return \"in worker\";\n}\npostMessage(answer());\n");
    project.test(&[]).passes(8);

    // `open` comes along as their parent.
    assert_eq!(selected_by(&project, "app/page.js", "a remark"), "away fetch open reload show");
    assert_eq!(
        selected_by(&project, "app/page.js", "in greet"),
        "away fetch greet open reload show"
    );
    assert_eq!(
        selected_by(&project, "app/page.js", "in leave"),
        "away fetch leave open reload show"
    );
    // No test is known to call this one, and a page goes on without a script that doesn't load.
    assert_eq!(
        selected_by(&project, "app/page.js", "in idle"),
        "away fetch greet leave open reload show work"
    );
    assert_eq!(selected_by(&project, "app/worker.js", "in worker"), "open work");
}

/// The browser keeps `kept.js` for an hour, and asks about `asked.js` each time.
const CACHING_SERVER: &str = r#"const fs = require("fs");
require("http").createServer(({ url, headers }, response) => {
  const [, verb, name] = url.split("/");
  if (verb === "page") return response.end(`<!doctype html><script src=/script/${name}></script>`);
  if (verb === "size") return response.end(`${fs.readFileSync(`/app/${name}`).length}`);
  if (verb !== "script") return response.end();
  response.setHeader("content-type", "text/javascript").setHeader("etag", '"1"');
  response.setHeader("cache-control", name === "kept.js" ? "max-age=3600" : "no-cache");
  if (headers["if-none-match"]) response.writeHead(304).end();
  else response.end(fs.readFileSync(`/app/${name}`));
}).listen(80);
"#;

#[test]
fn a_script_from_the_browsers_cache_counts_by_function_and_hides_no_use_of_its_text() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "cached", services: { app: {
            image: { type: "registry", reference: "forkspec/node" }, volumes: [{ source: "app", target: "/app" }],
            command: ["node", "/app/server.js"], readyCheck: { type: "http", port: 80 }, coverage: [node(), browser()],
        } } });
        const load = async (ctx) => {
            for (const name of ["kept", "asked"]) await (await ctx.browser()).goto(`http://app/page/${name}.js`);
        };
        const first = env.test("first", load);
        const again = (name, more) => env.test(name, { dependsOn: first }, async (ctx) => { await load(ctx); await more?.(ctx); });
        again("plain");
        for (const name of ["kept", "asked"]) {
            again(`read-${name}`, get(`http://app/size/${name}.js`));
            again(`wc-${name}`, (ctx) => ctx.exec("app", ["wc", `/app/${name}.js`]));
        }"#,
    )
    .file("app/server.js", CACHING_SERVER)
    .file("app/kept.js", "// a remark\nself.kept = true;\n")
    .file("app/asked.js", "// a remark\nself.asked = true;\n");
    project.test(&[]).passes(6);

    assert_eq!(selected_by(&project, "app/kept.js", "a remark"), "first read-kept wc-kept");
    assert_eq!(selected_by(&project, "app/asked.js", "a remark"), "first read-asked wc-asked");
}

const NGINX: &str = "events {}\nhttp { include /etc/nginx/mime.types; server {
    root /app; ssi on; expires -1; location = /moved.js { return 302 /app.js; } } }\n";

#[test]
fn a_script_counts_whole_where_its_bytes_are_checked_read_or_sent_elsewhere() {
    // Of `app.js`.
    let hash = "sha256-QrMbcapX3gkhtYc6vc0AJ3AMabL4iMwe/JItVyy8kU8=";
    let pages = [
        ("plain", "<script src=app.js></script>".into()),
        ("integrity", format!("<script src=app.js integrity='{hash}'></script>")),
        ("moved", format!("<script src=moved.js integrity='{hash}'></script>")),
        (
            "map",
            format!(
                r#"<script type=importmap>{{"integrity": {{"./app.js": "{hash}"}}}}</script><script type=module>import "./app.js"</script>"#
            ),
        ),
        (
            "loader",
            format!(
                "<script>document.head.appendChild(Object.assign(document.createElement('script'), {{ integrity: '{hash}', src: 'app.js' }})).remove()</script>"
            ),
        ),
        (
            "included",
            "<script src=app.js></script><pre><!--# include file=\"app.js\" --></pre>".into(),
        ),
    ];
    let project = suite(
        r#"export const env = defineEnvironment({ name: "bytes", services: { app: {
            image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends supervisor php-fpm nginx\n" },
            volumes: [{ source: "app", target: "/app" }], command: "exec nginx -c /app/nginx.conf -g 'daemon off;'",
            readyCheck: { type: "tcp", port: 80 }, coverage: browser(),
        } } });
        const load = (name, prepare) => async (ctx) => {
            const page = await ctx.browser();
            await prepare?.(page);
            await page.goto(`http://app/${name}.html`);
            await expect(page).toHaveTitle("ran");
        };
        const plain = env.test("plain", load("plain"));
        env.test("again", { dependsOn: plain }, load("plain"));
        env.test("included", { dependsOn: plain }, load("included"));
        for (const name of ["integrity", "moved", "map", "loader"]) env.test(name, load(name));
        env.test("routed", load("plain", (page) => page.route("**/app.js", async (route) => route.fulfill({ response: await route.fetch() }))));
        env.test("body", async (ctx) => {
            const page = await ctx.browser();
            const [script] = await Promise.all([page.waitForResponse("**/app.js"), page.goto("http://app/plain.html")]);
            expect(await script.text()).toContain("a remark");
        });"#,
    )
    .file("app/nginx.conf", NGINX)
    .file("app/app.js", "// a remark\ndocument.title = 'ran';\n");
    for (name, page) in pages {
        project.write(&format!("app/{name}.html"), &page);
    }
    project.test(&[]).passes(9);

    // `plain` comes along as a parent.
    let whole = "body included integrity loader map moved plain routed";
    assert_eq!(selected_by(&project, "app/app.js", "a remark"), whole);
}
