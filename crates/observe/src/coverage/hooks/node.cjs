// Loaded before the service's own code, in every Node.js process and worker thread.
// It appends V8's counts to the log when the runner sends SIGURG, and when the thread ends. With
// them go the files and functions that were used as text.
"use strict";

const fs = require("fs");
const threads = require("worker_threads");

const LOG = "/.forkspec/coverage/log";
const SOURCES = "/spectest/coverage/.source-";
const OPTION = `--require=${__filename}`;
const REPORT = "forkspec.coverage";
const WORKER_WAIT_MS = 1000;
const SUBJECT = "forkspec.subject";
/** With this many functions of one text, it counts in every script that has it. */
const MOST_ALIKE = 20;
const CODE = /(\.([cm]?[jt]sx?|map|py|wsgi)|\/[^./]+)$/;
const NOT_THE_PROJECTS = /^\/(proc|sys|dev|spectest|\.forkspec)\/|\/node_modules\//;

// The service may replace these with mocks.
const { appendFileSync, readFileSync, renameSync, writeFileSync } = fs;
const realPath = fs.realpathSync.native;
const { stringify } = JSON;

/** How often each file has been read since the last report, other than to load it. */
const texts = new Map();
/** The functions that have been asked for their text since the last report, by that text. */
const shown = new Map();
/** Set during a watched call, so that the calls which it makes don't count again. */
let isInside = false;

function unwatched(run) {
  const was = isInside;
  isInside = true;
  try {
    return run();
  } finally {
    isInside = was;
  }
}

function log(record) {
  const line = stringify({ pid: process.pid, thread: threads.threadId, ...record });
  unwatched(() => appendFileSync(LOG, `${line}\n`));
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

function textOnDisk(url) {
  try {
    return readFileSync(url.startsWith("file:") ? new URL(url) : url, "utf8");
  } catch {
    return undefined;
  }
}

/** Gives a function that makes the entries of a report from V8's counts. */
function scriptKeeper(call) {
  const kept = new Map();
  /** `source` is where the text is kept, if that is not the script's file. */
  const keep = ({ scriptId, url, functions }) => {
    const text = textOnDisk(url);
    if (functions[0].ranges[0].endOffset === text?.length) return { url, text };
    // It is never disabled again: that would make V8 drop its counters.
    call("Debugger.enable");
    call("Debugger.setSkipAllPauses", { skip: true });
    const { scriptSource } = call("Debugger.getScriptSource", { scriptId });
    const path = SOURCES + require("crypto").createHash("sha256").update(scriptSource).digest("hex");
    const unfinished = `${path}-${process.pid}-${threads.threadId}`;
    writeFileSync(unfinished, scriptSource);
    renameSync(unfinished, path);
    return { url, text: scriptSource, source: path };
  };
  return (counted) => {
    const entries = counted.map((script) => {
      if (!kept.has(script.scriptId)) kept.set(script.scriptId, keep(script));
      return { ...script, source: kept.get(script.scriptId).source };
    });
    for (const [part, alike] of shown) {
      const ids = alike.size < MOST_ALIKE ? [...alike].map((one) => scriptOf(one, call)) : kept.keys();
      for (const { url, text, source } of [...new Set(ids)].flatMap((id) => kept.get(id) ?? [])) {
        const places = placesOf(part, text);
        if (places.length > 0) entries.push({ url, source, shown: places });
      }
    }
    shown.clear();
    return entries;
  };
}

function scriptOf(subject, call) {
  process[Symbol.for(SUBJECT)] = subject;
  const expression = `process[Symbol.for("${SUBJECT}")]`;
  const { objectId } = call("Runtime.evaluate", { expression, objectGroup: SUBJECT }).result;
  const { internalProperties } = call("Runtime.getProperties", { objectId, ownProperties: true });
  call("Runtime.releaseObjectGroup", { objectGroup: SUBJECT });
  delete process[Symbol.for(SUBJECT)];
  return internalProperties?.find(({ name }) => name === "[[FunctionLocation]]")?.value.value.scriptId;
}

function placesOf(part, text) {
  const places = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) {
    places.push([at, at + part.length]);
  }
  return places;
}

function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 40 });
    return new Error().stack;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Whether the caller is Node's loader, or a package that the loader has asked to compile a file. */
function isLoading() {
  for (const frame of callers()) {
    const file = frame.getFileName() ?? "";
    if (/^(node:)?internal\/(modules|source_map)\//.test(file)) {
      // These run a module's own top level.
      return !/\b(_compile|run|runSync|evaluate) \(/.test(String(frame));
    }
    if (file !== __filename && isWatched({ url: file })) return false;
  }
  return false;
}

function noteRead(given, mayBeFolder) {
  try {
    const path = realPath(given);
    if (NOT_THE_PROJECTS.test(path) || !(mayBeFolder || CODE.test(path))) return;
    if (!isLoading()) texts.set(path, (texts.get(path) ?? 0) + 1);
  } catch {
    // It is missing, or a descriptor.
  }
}

/** The runner sees every open, but can't tell those of the loader from the others. */
function watchTexts() {
  const watch = (owner, name, watcher) => {
    if (owner[name]) owner[name] = new Proxy(owner[name], { apply: watcher });
  };
  for (const name of ["open", "openAsBlob", "readFile", "copyFile", "cp"]) {
    const watcher = (original, self, given) => {
      if (!isInside && typeof given[0] !== "number") noteRead(given[0], name === "cp");
      return unwatched(() => Reflect.apply(original, self, given));
    };
    watch(fs, name, watcher);
    watch(fs, `${name}Sync`, watcher);
    watch(fs.promises, name, watcher);
  }
  watch(Function.prototype, "toString", (original, self) => {
    const text = Reflect.apply(original, self, []);
    const alike = shown.get(text) ?? new Set();
    if (alike.size < MOST_ALIKE && !text.endsWith("[native code] }")) shown.set(text, alike.add(self));
    return text;
  });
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
  const entriesOf = scriptKeeper(call);
  const report = (last) => {
    try {
      const counted = call("Profiler.takePreciseCoverage").result.filter(isWatched);
      log({ type: "scripts", last, scripts: unwatched(() => entriesOf(counted)), texts: [...texts] });
      texts.clear();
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
    const isFatal = pid === process.pid && /^SIG(TERM|INT|HUP)$/.test(signal) && !process.listenerCount(signal);
    // PID 1 outlives it, and may run more.
    if (isFatal && pid !== 1) end();
    return kill.call(this, pid, signal);
  };
  watchWorkers(answers, report);
  watchChildren();
  watchTexts();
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
