import { afterAll, expect, test } from "bun:test";
import { createServer } from "node:net";
import { cleanUpAfterEach, defer, harnessFor, IMAGE, INDEX, show } from "./runner";

cleanUpAfterEach();

let cancelled = 0;
const endless = (type) => () =>
  new Response(
    new ReadableStream({ start: (stream) => stream.enqueue("data: 1\n\n"), cancel: () => void cancelled++ }),
    { headers: { "content-type": type } },
  );
const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  routes: {
    "/echo": async (request) =>
      Response.json({ body: await request.text(), token: request.headers.get("token") }),
    "/broken": () => new Response("<h1>the database is down</h1>", { status: 500 }),
    "/large": () => new Response("é".repeat(3_000_000)),
    "/hang": () => new Promise(() => {}),
    "/binary": () => new Response(new Uint8Array([0, 1, 2])),
    "/empty": () => new Response(null, { status: 204 }),
    "/events": endless("text/event-stream"),
    "/lines": endless("application/x-ndjson"),
  },
});
afterAll(() => server.stop(true));

const suite = (source, files) => harnessFor(source.replaceAll("APP", server.url.origin), files);
const outline = (events) => events.map((event) => `${event.seq} ${event.kind} in ${event.parentSeq}`);

test("fetch is recorded when it begins and ends, and takes wrapped values", async () => {
  const harness = await suite(`env.test("t", async (ctx) => {
    const first = await ctx.fetch("APP/echo", { method: "post", body: "hi" });
    const { body } = await first.json();
    const second = await ctx.fetch(first.url, { method: "PUT", body, headers: { token: body } });
    expect((await second.clone().json()).token).toBe("hi");
    expect(await second.text()).toContain('"body":"hi"');
    const raw = await fetch(new Request("APP/empty"));
    assert(raw.status === 204);
  });`);
  const events = await harness.pass("t");
  expect(harness.sent[0]).toMatchObject({ seq: 1, status: null, durationMs: null, location: { line: 2 } });
  expect(events[0]).toMatchObject({
    method: "POST",
    status: 200,
    requestBody: { text: "hi" },
    responseBody: { text: '{"body":"hi","token":null}', truncated: false },
  });
  expect(events[1].requestHeaders).toEqual([["token", "hi"]]);
  expect(events[2]).toMatchObject({ sourceSeq: 2, path: ["body", "token"] });
  expect(events[4]).toMatchObject({ kind: "http", status: 204 });
});

test("a failed test has the body that it never read", async () => {
  const harness = await suite(`
    env.test("status", async (ctx) => expect((await ctx.fetch("APP/broken")).status).toBe(200));
    env.test("not JSON", async (ctx) => { await (await ctx.fetch("APP/broken")).json(); });
    env.test("no host", (ctx) => ctx.fetch("/users"));
    env.test("object body", (ctx) => ctx.fetch("APP/echo", { method: "POST", body: { a: 1 } }));
    env.test("body without await", async (ctx) => { (await ctx.fetch("APP/lines")).text(); });
    env.test("aborted", (ctx) => ctx.fetch("APP/echo", { signal: AbortSignal.abort() }));`);
  const { events } = await harness.run("status");
  expect(events[0].responseBody).toEqual({ text: "<h1>the database is down</h1>", truncated: false });
  for (const name of ["not JSON", "no host", "object body", "body without await", "aborted"]) {
    expect(
      show((await harness.run(name)).failure)
        .replaceAll(server.url.origin, "APP")
        .replace(/:\d+: /, ": "),
    ).toMatchSnapshot(name);
  }
});

test("payloads are cut, and the test gets the whole value", async () => {
  const harness = await suite(`env.test("t", async (ctx) => {
    expect(await (await ctx.fetch("APP/large")).text()).toHaveLength(3_000_000);
    await (await ctx.fetch("APP/binary")).bytes();
    expect((await ctx.exec("app", "cat", { stdin: "x" + "😀".repeat(1_000_000) })).stdout).toHaveLength(2_000_001);
  });`);
  harness.answer = ({ stdin }) => ({ type: "exec", stdout: stdin, stderr: "", exitCode: 0 });
  const [large, length, binary, exec] = await harness.pass("t");
  expect(large.responseBody).toEqual({ text: "é".repeat(8192), truncated: true });
  expect(length.actual.length).toBeLessThan(1100);
  expect(binary.responseBody.text).toBe("(binary data)");
  expect(exec.stdout).toEqual({ text: `x${"😀".repeat(8191)}\ufffd`, truncated: true });
});

test("an endless response doesn't hold up fetch, and can be cancelled", async () => {
  const harness = await suite(`env.test("t", async (ctx) => {
    for (const path of ["/events", "/lines"]) {
      const reader = (await ctx.fetch("APP" + path)).body.getReader();
      assert.equal(new TextDecoder().decode((await reader.read()).value), "data: 1\\n\\n");
      await reader.cancel();
    }
  });`);
  const before = cancelled;
  const events = await harness.pass("t");
  expect(events[2].responseBody).toEqual({ text: "data: 1\n\n", truncated: true });
  while (cancelled < before + 2) await Bun.sleep(5);
});

test("exec, logs and readFile", async () => {
  const harness = await suite(
    `env.test("t", async (ctx) => {
      const name = await ctx.readFile("./data/name.txt");
      const options = { env: { NAME: name }, user: "www", workdir: "/srv", stdin: name, timeout: 5 };
      expect(await ctx.exec("app", ["echo", name], options)).toEqual({ stdout: "o", stderr: "e", exitCode: 3 });
      await ctx.exec("app", "a | b");
      expect(await ctx.logs("app")).toBe("started");
    });`,
    { "data/name.txt": "it's me" },
  );
  harness.answer = ({ type }) =>
    type === "exec" ? { type, stdout: "o", stderr: "e", exitCode: 3 } : { type, output: "started" };
  const events = await harness.pass("t");
  expect(harness.requests[0]).toEqual({
    type: "exec",
    service: "app",
    command: ["echo", "it's me"],
    env: { NAME: "it's me" },
    user: "www",
    workdir: "/srv",
    stdin: "it's me",
    timeoutMs: 5,
  });
  expect(harness.requests[1].command).toEqual(["/bin/sh", "-c", "a | b"]);
  expect(events[0]).toMatchObject({ kind: "readFile", path: "data/name.txt", content: { text: "it's me" } });
  expect(events[1]).toMatchObject({ command: `echo 'it'\\''s me'`, exitCode: 3 });
  expect(events[5]).toMatchObject({ matcher: "toBe", sourceSeq: 5 });
});

test("a poll is one row with its last attempt, inside its step", async () => {
  const harness = await suite(`env.test("t", async (ctx) => {
    let attempts = 0;
    const found = await ctx.step("wait", () => ctx.poll("ready", async () => {
      const response = await ctx.fetch(attempts++ < 4 ? "APP/broken" : "APP/echo");
      if (attempts === 1) return null;
      if (attempts === 2) return response.ok;
      if (attempts === 3) return [];
      expect(response.status).toBe(200);
      return { status: response.status, inner: await ctx.poll("inner", () => ctx.step("deep", () => 1)) };
    }, { interval: 1 }));
    expect(found.status).toBe(200);
    assert(found.unwrap().inner === 1);
  });`);
  const events = await harness.pass("t");
  expect(outline(events).slice(0, 7)).toEqual([
    "1 step in null",
    "2 poll in 1",
    "3 http in 2",
    "4 assertion in 2",
    "5 poll in 2",
    "6 step in 5",
    "7 assertion in null",
  ]);
  expect(events[1]).toMatchObject({ attempts: 5, value: { text: "{ status: 200, inner: 1 }" } });
  expect(events[2].status).toBe(200);
  expect([events[3].sourceSeq, events[6].sourceSeq]).toEqual([3, 2]);
});

test("a poll that times out says what it last saw", async () => {
  const harness = await suite(
    `const limit = { timeout: 300, interval: 1000 };
    env.test("false", (ctx) => ctx.poll("p", () => false, limit));
    env.test("threw", (ctx) => ctx.poll("p", async () => expect(await ctx.readFile("n")).toBe("2"), limit));
    env.test("hung", (ctx) => ctx.poll("p", () => ctx.exec("app", "hang"), limit));
    env.test("misspelt", (ctx) => ctx.poll("p", () => ctx.exec("ap", "true")));
    env.test("option", (ctx) => ctx.poll("p", () => true, { timeoutMs: 5 }));`,
    { n: "1" },
  );
  harness.answer = () => new Promise(() => {});
  for (const name of ["false", "threw", "hung", "misspelt", "option"]) {
    const { failure, events } = await harness.run(name);
    expect(`${show(failure)}\n${outline(events).join("\n")}\nseq ${failure.seq}`).toMatchSnapshot(name);
  }
});

test("steps that run at once keep their own ops", async () => {
  const harness = await suite(`env.test("t", (ctx) => Promise.all(["a", "b"].map((label) =>
    ctx.step(label, async () => { await Bun.sleep(1); await ctx.fetch("APP/echo?" + label); }))));`);
  const events = await harness.pass("t");
  const parents = events.slice(2).map(({ url, parentSeq }) => url.at(-1) + events[parentSeq - 1].label);
  expect(parents.sort()).toEqual(["aa", "bb"]);
});

test("events are capped, but a failure is still recorded", async () => {
  const harness = await suite(`env.test("t", () => {
    for (let n = 0; ; n++) expectRaw("n", n).toBeLessThan(2500);
  });`);
  const { failure, events } = await harness.run("t");
  expect(events).toHaveLength(2001);
  expect(events[failure.seq - 1]).toMatchObject({ passed: false, actual: "2500" });
});

test("a fetch may lose a race, or be aborted", async () => {
  const harness = await suite(`const hang = async (signal) => { await fetch("APP/hang", { signal }); };
    env.test("race", async () => { await Promise.race([fetch("APP/hang"), Bun.sleep(5)]); });
    env.test("any", async (ctx) => { await Promise.any([ctx.fetch("APP/hang"), ctx.fetch("APP/empty")]); });
    env.test("body", async (ctx) => { await Promise.race([(await ctx.fetch("APP/lines")).text(), Bun.sleep(5)]); });
    env.test("aborted", async () => {
      const stop = new AbortController();
      await Promise.race([hang(stop.signal), Bun.sleep(5)]);
      stop.abort();
    });
    env.test("a loser in a function", async () => { await Promise.race([hang(), Bun.sleep(5)]); });
    env.test("a race without await", () => { Promise.race([fetch("APP/hang"), Bun.sleep(5000)]); });
    env.test("a loser that is no fetch", (ctx) => Promise.race([ctx.exec("app", "x"), Bun.sleep(5)]));`);
  harness.answer = () => new Promise(() => {});
  for (const name of ["race", "any", "body", "aborted"]) await harness.pass(name);
  for (const name of ["a loser in a function", "a race without await", "a loser that is no fetch"]) {
    const { message, location } = (await harness.run(name)).failure;
    expect(`${location.line}: ${message.replace(server.url.origin, "APP")}`).toMatchSnapshot(name);
  }
});

test("cuts reach the runner one at a time, and one that is refused is forgotten", async () => {
  const services = ["a", "b", "c"].map((key) => `${key}: { image: ${IMAGE} }, `).join("");
  const harness = await suite(
    `env.test("t", ({ network }) => Promise.allSettled([
      network.cut("app", "a"), network.cut("app", "b"), network.cut("app", "c"), network.heal("a", "app"),
    ]));`,
    { "forkspec/index.ts": INDEX.replace("services: { ", `services: { ${services}`) },
  );
  const log = [];
  harness.answer = async ({ pairs }) => {
    const others = pairs.map(([, other]) => other).join("");
    log.push(others);
    await Bun.sleep(10);
    log.push("answered");
    return others.includes("b") ? { type: "error", message: "no" } : { type: "done" };
  };
  await harness.pass("t");
  expect(log).toEqual(["a", "ab", "ac", "c"].flatMap((others) => [others, "answered"]));
});

test("an unread body leaves its connection when the test ends, and a child can read it", async () => {
  const size = 24_000_000;
  const sent = Promise.withResolvers();
  const closing = createServer((socket) =>
    socket.once("data", () => {
      socket.write(`HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: ${size}\r\n\r\n`);
      socket.end(Buffer.alloc(size, "a"), sent.resolve);
    }),
  );
  await new Promise((resolve) => closing.listen(0, "127.0.0.1", resolve));
  defer(() => closing.close());
  const harness = await suite(`
    const parent = env.test("parent", async (ctx) => [
      await ctx.fetch("http://127.0.0.1:${closing.address().port}"),
      await ctx.fetch("APP/lines"),
      (await ctx.fetch("APP/large")).body,
    ]);
    env.test("child", { dependsOn: parent }, async ({ parent: [whole, endless, stream] }) => {
      expect(await whole.text()).toHaveLength(${size});
      assert.equal((await endless.body.getReader().read()).value.length, 9);
      assert.equal((await new Response(stream).bytes()).length, 6_000_000);
    });`);
  await harness.pass("parent");
  await sent.promise;
  await harness.pass("child");
});
