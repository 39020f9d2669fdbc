/** A project to debug, the real command as it runs on it, and a client for inspectors. */

import { expect } from "bun:test";
import { SourceMap } from "node:module";
import { join, resolve } from "node:path";

const command = resolve(process.env.FORKSPEC ?? join(import.meta.dir, "../../target/debug/forkspec"));

const PAGE = `<!doctype html><title>Order</title><body style="height: 3000px; font: 16px sans-serif">
  <h1>Order</h1>
  <label>Name <input></label>
  <select aria-label="Size"><option>Small<option>Large</select>
  <button onclick="confirm('Pay <b>now</b>?') && pay()"><span>Pay</span></button>
  <p role="status">unpaid</p>
  <iframe title="Card" style="padding: 9px" srcdoc="<input placeholder=Number>"></iframe>
  <div id="host"></div>
  <script>
    host.attachShadow({ mode: "open" }).innerHTML = "<b data-testid=total>12</b>";
    const pay = async () => (document.querySelector("p").textContent = await (await fetch("/pay")).text());
  </script>`;

const SERVER = `require("http").createServer((request, response) => {
  if (request.url !== "/pay") return response.setHeader("content-type", "text/html").end(${JSON.stringify(PAGE)});
  const answer = "paid";
  response.end(answer);
}).listen(80);
require("net").createServer((socket) => socket.on("error", () => {}).pipe(socket)).listen(5678, "127.0.0.1");`;

export const SUITE = `import { defineEnvironment, expect } from "forkspec";
import { describe } from "./describe";

interface Dropped {
  byTheCompiler: true;
}
const launcher = "require('child_process').spawn('node', ['/app/server.js'], { stdio: 'inherit' })";
const app = {
  image: { type: "registry", reference: "forkspec/node" },
  command: ["node", "-e", launcher],
  volumes: [{ source: "app", target: "/app" }],
  ports: [80],
};
export const env = defineEnvironment({ name: "debugged", services: { app } });

const opens = env.test("opens", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://app/");
  await page.pause();
});

env.test("pays", { dependsOn: opens, timeout: 1000 }, async (ctx) => {
  const page = await ctx.browser();
  const parts = ["input", "select", "button span", "iframe", "b"];
  console.log(JSON.stringify(await Promise.all(parts.map((part) => page.locator(part).boundingBox()))));
  const pausing = page.pause();
  const paid = expect(page.getByRole("status")).toHaveText("paid", { timeout: 1500 });
  await Promise.all([paid, ctx.poll("the pause", () => pausing.then(() => true), { timeout: 1500 })]);
  const read = "[...document.querySelectorAll('input, select')].map((it) => it.value) + ' ' + (scrollY > 0)";
  console.log("found", String(await page.evaluate(read)), process.env.API_KEY);
  await page.evaluate("document.querySelector('p').textContent = 'again'; void pay()");
  await expect(page.getByRole("status")).toHaveText("paid", { timeout: 1500 });
  await expect(page.getByRole("status")).toHaveText(\`<i>\${process.env.API_KEY}\`, { timeout: 100 });
});

env.test("steps", { dependsOn: opens, timeout: 1000 }, async (ctx) => {
  const page = await ctx.browser();
  const answered = page.waitForResponse("**/pay", { timeout: 1500 });
  const title = await page.title();
  debugger;

  if (title) describe(title); const after = title.length;
  await page.evaluate("pay()");
  await answered;
  expect(after).toBe(5);
});

const broken = env.test("has no page", () => expect(1).toBe(2));
const child = env.test("child", { dependsOn: broken }, () => {});
env.test("grandchild", { dependsOn: child }, () => {});
export default env.project();
`;

export const FILES = {
  "app/server.js": SERVER,
  "forkspec/index.ts": SUITE,
  "forkspec/describe.ts":
    "// A helper.\n\nexport function describe(title: unknown) {\n  return String(title);\n}\n",
};

export const lineOf = (text) => SUITE.split("\n").findIndex((line) => line.includes(text)) + 1;

/** Waits until `find` gives something. */
export async function until(find, describe = () => String(find)) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await Bun.sleep(10)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`waited in vain for ${describe()}`);
}

export function debug(cwd, args, env = {}) {
  const child = Bun.spawn([command, "debug", ...args], {
    cwd,
    env: { ...process.env, NO_COLOR: "1", ...env },
    stdio: ["pipe", "pipe", "pipe"],
  });
  let [output, isOver] = ["", false];
  const read = async (stream) => {
    for await (const text of stream.pipeThrough(new TextDecoderStream())) output += text;
  };
  const exited = Promise.all([child.exited, read(child.stdout), read(child.stderr)]).then(([code]) => {
    isOver = true;
    return code;
  });
  return {
    exited,
    output: () => output,
    /** Gives the pattern's first group. */
    async says(pattern) {
      await until(
        () => isOver || pattern.test(output),
        () => `${pattern} in\n${output}`,
      );
      if (!pattern.test(output)) throw new Error(`it ended without ${pattern}:\n${output}`);
      return pattern.exec(output)[1];
    },
    enter() {
      child.stdin.write("\n");
      child.stdin.flush();
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGINT");
      await exited;
    },
  };
}

/** A debugger, as far as the DevTools protocol goes. It follows source maps as an editor does. */
export async function attach(url) {
  const socket = new WebSocket(url);
  const [scripts, pauses, replies] = [[], [], new Map()];
  socket.onmessage = ({ data }) => {
    const { id, method, params, ...reply } = JSON.parse(data);
    if (method === "Debugger.scriptParsed") scripts.push(params);
    else if (method === "Debugger.paused") pauses.push(params);
    else replies.get(id)?.(reply);
  };
  await new Promise((onopen, onerror) => Object.assign(socket, { onopen, onerror }));
  const send = async (method, params = {}) => {
    const { promise, resolve } = Promise.withResolvers();
    socket.send(JSON.stringify({ id: replies.set(replies.size + 1, resolve).size, method, params }));
    const { result, error } = await promise;
    expect(error).toBeUndefined();
    return result;
  };
  const mapOf = ({ sourceMapURL }) =>
    new SourceMap(JSON.parse(Buffer.from(sourceMapURL.split(",")[1], "base64").toString()));
  await send("Debugger.enable");
  return {
    send,
    close: () => socket.close(),
    /** Gives the text that the debugger would show for that file. */
    async breakAt(source, line) {
      const script = scripts.findLast((it) =>
        it.url.endsWith(source.slice(source.lastIndexOf("/forkspec/"))),
      );
      const map = mapOf(script);
      const lines = Array.from({ length: script.endLine }, (_, index) => map.findEntry(index, 9999));
      const lineNumber = lines.findIndex(
        (it) => it.originalSource === source && it.originalLine === line - 1,
      );
      await send("Debugger.setBreakpointByUrl", { url: script.url, lineNumber });
      return map.payload.sourcesContent[0];
    },
    async nextStop() {
      const [{ location, callFrameId }] = (await until(() => pauses.shift())).callFrames;
      const script = scripts.find(({ scriptId }) => scriptId === location.scriptId);
      const evaluate = async (expression) =>
        (await send("Debugger.evaluateOnCallFrame", { callFrameId, expression })).result.value;
      if (!script.sourceMapURL) return { source: script.url, line: location.lineNumber + 1, evaluate };
      const entry = mapOf(script).findEntry(location.lineNumber, location.columnNumber);
      return {
        source: entry.originalSource,
        line: entry.originalLine + 1,
        column: entry.originalColumn,
        evaluate,
      };
    },
  };
}
