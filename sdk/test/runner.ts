/** Stands in for the Rust runner: writes a project, and talks to the real discovery and harness. */

import { afterEach } from "bun:test";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const HARNESS = join(import.meta.dir, "../src/harness");
const BUN = [process.execPath, "--no-env-file", "--no-install"];
const ENV = { BUN_JSC_useTailCalls: "0", BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0" };

export const IMAGE = `{ type: "registry", reference: "forkspec/debian" }`;
export const INDEX = `import { defineEnvironment } from "forkspec";
export const env = defineEnvironment({ name: "shop", services: { app: { image: ${IMAGE} } } });
export default env.project();
`;

const cleanups = [];

export function defer(cleanup) {
  cleanups.push(cleanup);
}

/** Each test file calls this once. */
export function cleanUpAfterEach() {
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });
}

export function temporaryFolder() {
  const root = mkdtempSync(join(tmpdir(), "forkspec-sdk-"));
  defer(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

export function project(files) {
  const root = temporaryFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

export async function discover(root, folder = "forkspec") {
  const output = join(temporaryFolder(), "discovery.json");
  const child = Bun.spawn([...BUN, `${HARNESS}/discover.ts`, folder, output], { cwd: root, env: ENV });
  defer(() => child.kill(9));
  if ((await child.exited) !== 0) throw new Error(`discovery exited with ${child.exitCode}`);
  return JSON.parse(readFileSync(output, "utf8"));
}

/** A problem or a failure, laid out as a user would read it. */
export function show({ message, location, help, expected, actual }) {
  const lines = [message];
  if (location)
    lines.push(`at ${location.file}:${location.line}:${location.column}: ${location.text?.trim()}`);
  if (help) lines.push(`help: ${help}`);
  if (expected) lines.push(`expected: ${expected}`);
  if (actual) lines.push(`actual: ${actual}`);
  return lines.join("\n");
}

export class Harness {
  name = `forkspec-test-${crypto.randomUUID()}`;
  jobs = new Map();
  lastJob = 0;
  events = new Map();
  /** Every event message, in the order of arrival. */
  sent = [];
  requests = [];
  answer = () => ({ type: "error", message: "this test gave no answer" });

  static async start(root, flags = []) {
    const harness = new Harness();
    const discovery = await discover(root);
    if (discovery.problem) throw new Error(show(discovery.problem));
    harness.suite = discovery.suite;
    const environment = join(temporaryFolder(), "environment.json");
    writeFileSync(environment, JSON.stringify(discovery.suite.environment));
    harness.journalFile = join(temporaryFolder(), "reads");
    const main = [`${HARNESS}/main.ts`, "forkspec", harness.name, environment, harness.journalFile];
    harness.child = Bun.spawn([...BUN, ...flags, ...main], {
      cwd: root,
      env: ENV,
      stdout: "pipe",
      stderr: "pipe",
    });
    defer(() => harness.child.kill(9));
    await harness.connect();
    return harness;
  }

  async connect() {
    while (!(await this.tryConnect())) {
      if (this.child.exitCode !== null) throw new Error(await this.child.stderr.text());
      await Bun.sleep(5);
    }
    createInterface({ input: this.socket })
      .on("line", (line) => this.receive(JSON.parse(line)))
      .on("error", () => {});
  }

  tryConnect() {
    return new Promise((resolve) => {
      this.socket = connect({ path: `\0${this.name}`, allowHalfOpen: true }, () => resolve(true));
      this.socket.on("error", () => resolve(false));
    });
  }

  async hangUp() {
    await new Promise((resolve) => this.socket.on("close", resolve).end());
  }

  async receive(message) {
    if (message.type === "event") {
      this.sent.push(message.event);
      this.events.set(message.event.seq, message.event);
    } else if (message.type === "call") {
      this.requests.push(message.request);
      this.send({ type: "reply", call: message.call, reply: await this.answer(message.request) });
    } else {
      this.jobs.get(message.job)(message.failure);
    }
  }

  send(message) {
    this.socket.write(`${JSON.stringify(message)}\n`);
  }

  job(message) {
    return new Promise((resolve) => {
      this.jobs.set(++this.lastJob, resolve);
      this.send({ ...message, job: this.lastJob });
    });
  }

  setup(service = null) {
    return this.job({ type: "setup", service });
  }

  /** The lines that the harness has written about its reads and its boot. */
  journal() {
    return Bun.JSONL.parse(readFileSync(this.journalFile, "utf8"));
  }

  async run(name) {
    const { module, group, fails } = this.suite.tests.find((test) => test.name === name);
    this.events = new Map();
    const failure = await this.job({ type: "test", module, group, name, fails });
    return { failure, events: [...this.events.values()] };
  }

  /** The events of a test that must pass. */
  async pass(name) {
    const { failure, events } = await this.run(name);
    if (failure) throw new Error(show(failure));
    return events;
  }
}

const PRELUDE = `import { assert, expect, expectRaw, field } from "forkspec"; import { env } from "../index";`;

/** A harness for one test module. `source` begins on line 1. */
export function harnessFor(source, files = {}) {
  const suite = { "forkspec/index.ts": INDEX, "forkspec/tests/a.ts": `${source}\n${PRELUDE}` };
  return Harness.start(project({ ...suite, ...files }));
}
