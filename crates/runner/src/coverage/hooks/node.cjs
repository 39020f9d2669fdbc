// Loaded before the service's own code, in every Node.js process and worker thread.
// It appends V8's counts to the log when the runner sends SIGURG, and when the thread ends.
"use strict";

const fs = require("fs");
const threads = require("worker_threads");

const LOG = "/.forkspec/coverage/log";
const SOURCES = "/spectest/coverage/.source-";
const OPTION = `--require=${__filename}`;
const REPORT = "forkspec.coverage";
const WORKER_WAIT_MS = 1000;

// The service may replace these with mocks.
const { appendFileSync, readFileSync, renameSync, writeFileSync } = fs;
const { stringify } = JSON;

function log(record) {
  appendFileSync(LOG, `${stringify({ pid: process.pid, thread: threads.threadId, ...record })}\n`);
}

function connect() {
  const session = new (require("inspector").Session)();
  session.connect();
  // A session on its own thread answers before `post` returns.
  const call = (method, parameters) => {
    let answer;
    session.post(method, parameters, (error, result) => {
      answer = { error, result };
    });
    if (answer?.error) throw answer.error;
    return answer?.result;
  };
  return { session, call };
}

function isWatched({ url }) {
  return url.includes("/") && !/^(node:|wasm:|data:|internal\/)|\/node_modules\/|\/\.forkspec\//.test(url);
}

function lengthOnDisk(url) {
  try {
    return readFileSync(url.startsWith("file:") ? new URL(url) : url, "utf8").length;
  } catch {
    return -1;
  }
}

/** Gives a function that tells where a script's text is kept, if that is not its file's. */
function sourceKeeper(call) {
  const kept = new Map();
  const keep = ({ scriptId, url, functions }) => {
    if (functions[0].ranges[0].endOffset === lengthOnDisk(url)) return undefined;
    // It is never disabled again: that would make V8 drop its counters.
    call("Debugger.enable");
    call("Debugger.setSkipAllPauses", { skip: true });
    const { scriptSource } = call("Debugger.getScriptSource", { scriptId });
    const path = SOURCES + require("crypto").createHash("sha256").update(scriptSource).digest("hex");
    const unfinished = `${path}-${process.pid}-${threads.threadId}`;
    writeFileSync(unfinished, scriptSource);
    renameSync(unfinished, path);
    return path;
  };
  return (script) => {
    if (!kept.has(script.scriptId)) kept.set(script.scriptId, keep(script));
    return kept.get(script.scriptId);
  };
}

/** Has workers report, even busy ones: the inspector interrupts them. */
function askWorkers(answers, last, only) {
  const { session, call } = connect();
  const workers = [];
  session.on("NodeWorker.attachedToWorker", ({ params }) => workers.push(params));
  call("NodeWorker.enable", { waitForDebuggerOnStart: false });
  const expression = `process[Symbol.for("${REPORT}")](${last}, ${only})`;
  const message = stringify({ id: 1, method: "Runtime.evaluate", params: { expression } });
  const wanted = Atomics.load(answers, 0) + workers.length;
  for (const { sessionId } of workers) call("NodeWorker.sendMessageToWorker", { sessionId, message });
  for (let left = WORKER_WAIT_MS; left > 0 && Atomics.load(answers, 0) < wanted; left--) {
    Atomics.wait(answers, 1, 0, 1);
  }
  session.disconnect();
}

function watchWorkers(answers, report) {
  // One that is given an environment without this hook then counts as one that didn't report.
  process.on("worker", (worker) => log({ type: "expect", thread: worker.threadId }));
  if (!threads.isMainThread) return;
  const { terminate } = threads.Worker.prototype;
  threads.Worker.prototype.terminate = function (...rest) {
    if (this.threadId > 0) askWorkers(answers, true, this.threadId);
    return terminate.apply(this, rest);
  };
  process.on("SIGURG", () => {
    report(false);
    askWorkers(answers, false);
  });
}

/** A child that is given an environment of its own still gets this hook. */
function watchChildren() {
  const children = require("child_process");
  const withHook = (options = "") => (options.includes(OPTION) ? options : `${OPTION} ${options}`.trim());
  const hook = (given) => {
    if (!given?.env) return given;
    const env = {};
    for (const name in given.env) env[name] = given.env[name];
    return { ...given, env: { ...env, NODE_OPTIONS: withHook(String(env.NODE_OPTIONS ?? "")) } };
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const run = children[name];
    children[name] = (...all) => run(...all.map(hook));
  }
  const { spawn } = children.ChildProcess.prototype;
  children.ChildProcess.prototype.spawn = function (options) {
    const prefix = "NODE_OPTIONS=";
    const own = options.envPairs?.find((pair) => pair.startsWith(prefix));
    const others = options.envPairs?.filter((pair) => pair !== own) ?? [];
    options.envPairs = [...others, prefix + withHook(own?.slice(prefix.length))];
    return spawn.call(this, options);
  };
}

function start() {
  if (process.env.NODE_V8_COVERAGE) throw new Error("NODE_V8_COVERAGE is set, and takes V8's counts away");
  const { call } = connect();
  call("Profiler.enable");
  // Counting blocks is the one precise mode in which V8 still optimises.
  call("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  const sourceOf = sourceKeeper(call);
  const report = (last) => {
    try {
      const scripts = call("Profiler.takePreciseCoverage").result.filter(isWatched);
      log({ type: "scripts", last, scripts: scripts.map((one) => ({ ...one, source: sourceOf(one) })) });
    } catch (error) {
      giveUp(error);
    }
  };

  const answers = threads.getEnvironmentData(REPORT) ?? new Int32Array(new SharedArrayBuffer(8));
  threads.setEnvironmentData(REPORT, answers);
  Object.defineProperty(process, Symbol.for(REPORT), {
    value(last, only = threads.threadId) {
      if (only === threads.threadId) report(last);
      Atomics.add(answers, 0, 1);
    },
  });
  const end = () => {
    if (threads.isMainThread) askWorkers(answers, true);
    report(true);
  };
  // The service's own exit listeners are code too, so this comes after them all.
  const { emit, kill } = process;
  process.emit = function (...event) {
    try {
      return emit.apply(this, event);
    } finally {
      if (event[0] === "exit") end();
    }
  };
  const { reallyExit } = process;
  process.reallyExit = function (...rest) {
    end();
    return reallyExit.apply(this, rest);
  };
  // Handlers often tidy up, and then send their signal again.
  process.kill = function (pid, signal = "SIGTERM") {
    if (pid === process.pid && /^SIG(TERM|INT|HUP)$/.test(signal) && !process.listenerCount(signal)) end();
    return kill.call(this, pid, signal);
  };
  watchWorkers(answers, report);
  watchChildren();
  log({ type: "start" });
}

function giveUp(error) {
  try {
    log({ type: "unknown", why: `a Node.js process can't report: ${error.message}` });
  } catch {
    // The runner sees a process that didn't answer.
  }
}

try {
  if (!process[Symbol.for(REPORT)]) start();
} catch (error) {
  giveUp(error);
}
