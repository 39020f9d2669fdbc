//! Production builds of Vite, webpack and Next.js, with their defaults but for source maps.

use crate::project::Project;

impl Project {
    /// The tests that an edit selects. Those that it breaks are marked.
    #[track_caller]
    fn after_edit(&self, path: &str, from: &str, to: &str) -> String {
        self.edit(path, from, to);
        let run = self.test(&["--affected"]);
        println!("{path}:\n{}", run.selected());
        let ran = run.statuses().into_iter().filter(|(_, status)| *status != "unaffected");
        let mark = |(name, status)| format!("{name}{}", if status == "passed" { "" } else { "!" });
        Vec::from_iter(ran.map(mark)).join(" ")
    }
}

/// Each of `pages` is a test's name, a path, a button to press if any, and the text that then shows.
fn project(packages: &str, rest: &str, pages: &str) -> Project {
    let suite = format!(
        r#"import {{ browser, node }} from "forkspec/coverage";
        export const env = defineEnvironment({{ name: "bundlers", services: {{ web: {{
          image: {{ type: "dockerfile", path: "Dockerfile", context: "app" }},
          readyCheck: {{ type: "http", port: 3000, timeoutSecs: 120 }}, coverage: [node(), browser()],
        }} }} }});
        for (const [name, path, button, text] of {pages}) {{
          env.test(name, async (ctx) => {{
            const page = await ctx.browser({{ timeout: 20_000 }});
            await page.goto(`http://web:3000${{path}}`, {{ waitUntil: "networkidle" }});
            if (button) await page.getByRole("button", {{ name: button }}).click();
            await expect(page.locator("body")).toContainText(text);
          }});
        }}"#
    );
    let dockerfile = format!(
        "FROM forkspec/node\nWORKDIR /app\nRUN npm init -y && npm pkg delete type && npm install {packages}\nCOPY . .\n{rest}"
    );
    Project::suite(&suite).file("Dockerfile", &dockerfile)
}

const SERVER: &str = r#"const types = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };
for (const folder of ["dist", "dist/assets"]) require("fs").readdir(folder, () => {});
require("http").createServer(({ url }, response) => {
  const path = url.includes(".") ? url : "/index.html";
  response.setHeader("content-type", types[path.split(".").pop()] ?? "text/html");
  require("fs").readFile(`dist${path}`, (_, bytes) => response.end(bytes));
}).listen(3000);
"#;

const INDEX: &str = r#"import "./main.css";
import { say } from "./say.js";
const pages = {
  "/": () => say(`Home of ${location.hostname}`),
  "/cart": () => import("./cart.js").then((page) => page.show()),
  "/help": () => import("./help.js").then((page) => page.show()),
};
pages[location.pathname]();
"#;

const CART: &str = r#"import "./cart.css";
import { say } from "./say.js";
function total(prices) { return prices.reduce((sum, price) => sum + price, 0); }
export function show() {
  say("Cart");
  const onclick = () => say(`Paid ${total([1, location.pathname.length])}`);
  document.body.append(Object.assign(document.createElement("button"), { textContent: "Pay", onclick }));
}
"#;

/// `setting` is the part of the `config` file that turns source maps on.
fn check_pages(project: Project, config: &str, setting: &str, advice: &str) {
    let say = "export function say(text) { document.body.append(text); }\n";
    let help = "import { say } from './say.js';\nconst logo = new URL('./logo.svg', import.meta.url);\n\
                export function show() { say(`Help ${logo.protocol}`); }\n";
    let project = project
        .file("app/server.js", SERVER)
        .file("app/src/index.js", INDEX)
        .file("app/src/cart.js", CART)
        .file("app/src/say.js", say)
        .file("app/src/help.js", help)
        .file("app/src/logo.svg", "<svg xmlns='http://www.w3.org/2000/svg'/>")
        .file("app/src/main.css", "body { margin: 1px; }\n")
        .file("app/src/cart.css", "button { margin: 1px; }\n");
    assert!(!project.test(&[]).passes(4).output().contains("source maps"));
    assert_eq!(project.after_edit("app/src/index.js", "Home of", "A Home of"), "home");
    assert_eq!(project.after_edit("app/src/cart.css", "1px", "2px"), "cart pay");
    assert_eq!(project.after_edit("app/src/cart.js", "sum + price", "sum - price"), "pay!");
    project.edit(config, setting, "");
    let output = project.test(&["--filter", "help"]).exits(0).output();
    assert_eq!(output.matches(advice).count(), 1, "{output}");
}

const PAGES: &str = r#"[["home", "/", "", "Home of web"], ["cart", "/cart", "", "Cart"],
    ["pay", "/cart", "Pay", "Paid 6"], ["help", "/help", "", "Help"]]"#;

#[test]
fn stress_vite_selects_by_function() {
    let setting = "build: { sourcemap: true }";
    let project = project("vite@8.4.6", "RUN npx vite build\nCMD [\"node\", \"server.js\"]", PAGES)
        .file("app/vite.config.mjs", &format!("export default {{ {setting} }};\n"))
        .file("app/index.html", "<body><script type=module src=/src/index.js></script></body>");
    check_pages(project, "app/vite.config.mjs", setting, "`build.sourcemap: true`");
}

#[test]
fn stress_webpack_selects_by_function() {
    let config = r#"const Html = require("html-webpack-plugin"), Css = require("mini-css-extract-plugin");
    module.exports = { mode: "production", devtool: "source-map", output: { filename: "[name].[contenthash].js" },
      module: { rules: [{ test: /\.css$/, use: [Css.loader, "css-loader"] }] },
      plugins: [new Html(), new Css({ filename: "[name].[contenthash].css" })] };"#;
    let packages = "webpack@5.114.5 webpack-cli@7.3.4 html-webpack-plugin@5.6.8 \
                    mini-css-extract-plugin@2.10.2 css-loader@7.1.5";
    let project = project(packages, "RUN npx webpack\nCMD [\"node\", \"server.js\"]", PAGES)
        .file("app/webpack.config.js", config);
    let setting = "devtool: \"source-map\",";
    check_pages(project, "app/webpack.config.js", setting, "`devtool: \"source-map\"`");
}

const COUNTER: &str = r#""use client";
import { useState } from "react";
import { order } from "./actions";
export default function Counter() {
  const [count, setCount] = useState(0);
  function more() { setCount(count + 1); }
  return <form action={order}>{count} in all<button type="button" onClick={more}>More</button><button>Order</button></form>;
}
"#;

const ACTIONS: &str = r#""use server";
import { redirect } from "next/navigation";
export async function order() { redirect("/items/2"); }
"#;

const ITEM: &str = r#"function price(id) { return Number(id) * 3; }
export default async function Item({ params }) {
  return <h1>{`Costs ${price((await params).id)}`}</h1>;
}
"#;

#[test]
fn stress_next_selects_by_function_on_both_sides() {
    let pages = r#"[["home", "/", "", "Welcome"], ["about", "/about", "", "About"], ["cart", "/cart", "", "0 in all"],
        ["more", "/cart", "More", "1 in all"], ["order", "/cart", "Order", "Costs 6"], ["item", "/items/1", "", "Costs 3"]]"#;
    let rest = "ENV NEXT_TELEMETRY_DISABLED=1\nRUN npx next build\nCMD [\"node_modules/.bin/next\", \"start\"]";
    let page = |text| format!("export default function Page() {{ return <h1>{text}</h1>; }}\n");
    let layout = "import './main.css';\nexport default ({ children }) => <html><body>{children}</body></html>;\n";
    let project = project("next@16.5.3 react@19.3.1 react-dom@19.3.1", rest, pages)
        .file("app/next.config.js", "module.exports = { productionBrowserSourceMaps: true };\n")
        .file("app/app/layout.jsx", layout)
        .file("app/app/main.css", "body { margin: 1px; }\n")
        .file("app/app/page.jsx", &page("Welcome"))
        .file("app/app/about/page.jsx", &page("About"))
        .file("app/app/cart/page.jsx", COUNTER)
        .file("app/app/cart/actions.js", ACTIONS)
        .file("app/app/items/[id]/page.jsx", ITEM);
    assert!(!project.test(&[]).passes(6).output().contains("source maps"));
    assert_eq!(project.after_edit("app/app/cart/page.jsx", "count + 1", "count + 11"), "more");
    assert_eq!(project.after_edit("app/app/about/page.jsx", "About", "About us"), "about");
    assert_eq!(project.after_edit("app/app/items/[id]/page.jsx", "* 3", "* 4"), "order! item!");
}
