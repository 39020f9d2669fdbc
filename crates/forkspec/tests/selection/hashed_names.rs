//! A real bundler's hashed and split output, which nginx serves from an image without the sources.

use crate::project::Project;

const DOCKERFILE: &str = r#"FROM forkspec/debian AS base
RUN apt-get update && apt-get install -y --no-install-recommends supervisor php-fpm nginx
FROM base AS builder
COPY esbuild /usr/bin/
COPY src /src
RUN esbuild /src/main.js /src/cart.css --bundle --splitting --format=esm --minify --sourcemap \
    --entry-names=[name]-[hash] --outdir=/dist && cd /dist \
 && echo "<script type=module src=$(ls main-*.js) data-style=$(ls cart-*.css)></script><p></p>" > index.html \
 && mkdir old && echo 'self.webpackChunk = [];' > old/main.js && echo '<script src=main.js></script>' > old/index.html
FROM base
COPY --from=builder /dist /var/www/html
# Or else the files' age would decide whether the browser asks again.
RUN echo 'expires -1;' > /etc/nginx/conf.d/revalidate.conf
CMD ["nginx", "-g", "daemon off;"]
"#;

const MAIN: &str = r##"import { say } from "./say.js";
const pages = {
  "?home": () => say("welcome"),
  "?cart": () => import("./cart.js").then((cart) => cart.show()),
  "?help": () => import("./help.js").then((help) => help.show()),
  "?idle": () => say("idle"),
};
pages[location.search]();
"##;

const CART: &str = r#"import { say } from "./say.js";
export function show() {
  const href = document.querySelector("script").dataset.style;
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload: () => say("cart") }));
}
"#;

const SUITE: &str = r#"import { browser } from "forkspec/coverage";
export const env = defineEnvironment({ name: "hashed", services: { web: {
  image: { type: "dockerfile", path: "Dockerfile", context: "app" }, readyCheck: { type: "http", port: 80 }, coverage: browser(),
} } });
const open = env.test("open", async (ctx) => { await (await ctx.browser()).goto("http://web/old/"); });
for (const [name, text] of [["home", "welcome"], ["cart", "cart"], ["help", "advice"]]) {
  env.test(name, { dependsOn: open }, async (ctx) => {
    const page = await ctx.browser();
    await page.goto(`http://web/?${name}`);
    await expect(page.locator("p")).toContainText(text);
    await page.goto("http://web/?idle");
  });
}"#;

#[test]
fn an_edit_that_renames_every_chunk_selects_those_that_ran_it() {
    let project = Project::suite(SUITE)
        .file("Dockerfile", DOCKERFILE)
        .file("app/src/main.js", MAIN)
        .file("app/src/cart.js", CART)
        .file("app/src/cart.css", "p { margin: 1px; }\n")
        .file(
            "app/src/help.js",
            "import { say } from './say.js';\nexport const show = () => say('advice');\n",
        )
        .file(
            "app/src/say.js",
            "export const say = (text) => document.querySelector('p').append(text);\n",
        );
    project.add_esbuild("app/esbuild");
    let output = project.test(&[]).passes(4).output();
    assert_eq!(output.matches("have no source maps").count(), 1, "{output}");
    assert!(output.contains("set `devtool: \"source-map\"` in webpack's config"), "{output}");

    project.edit("app/src/main.js", "welcome", "welcome back");
    project.edit("app/src/cart.css", "1px", "2px");
    let run = project.test(&["--affected"]).exits(0);
    assert_eq!(run.test("help")["status"], "unaffected", "{}", run.test("help")["because"]);
    let why = |test| run.test(test)["because"].as_str().unwrap();
    assert_eq!(why("home"), "app/src/main.js: \"?home\"() changed");
    assert!(why("cart").ends_with(".css, and it opened that"), "{}", why("cart"));
}
