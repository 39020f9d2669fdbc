import { expect, test } from "bun:test";
import { call, harnessWith, suiteWith } from "./fakes-suite";
import { cleanUpAfterEach, discover, project, show } from "./runner";

cleanUpAfterEach();

const PAY = `{ pay: defineFake({
  name: "Pay", hostnames: ["api.pay.test"],
  state: () => ({ charges: new Map(), price: 1 }),
  async handler(request, state) {
    const { pathname } = new URL(request.url);
    if (pathname === "/throw") return explode();
    if (pathname === "/nothing") return;
    if (pathname === "/headers") return Response.json([request.url, ...request.headers.keys()]);
    if (pathname === "/hook") { void fetch(await request.text()); return new Response(null, { status: 202 }); }
    if (pathname === "/size") { let size = 0; for await (const chunk of request.body) size += chunk.length; return new Response(String(size)); }
    if (pathname === "/echo") return new Response(request.body);
    if (pathname === "/events") return new Response(new ReadableStream({
      start(controller) { controller.enqueue("data: 1\\n\\n"); state.stream = controller; },
      cancel() { state.cancelled = true; },
    }), { headers: { "content-type": "text/event-stream" } });
    state.charges.set(state.charges.size + 1, { ...(await request.json()), price: state.price });
    return new Response("made", { status: 201, headers: [["set-cookie", "a=1"], ["set-cookie", "b=2"]] });
    function explode() { throw new RangeError("no such card"); }
  },
  helpers: ({ state }) => ({
    charges: () => [...state.charges.values()],
    setPrice(price) { state.price = price; },
    get count() { return state.charges.size; },
    stream: () => state.stream,
    cancelled: () => state.cancelled,
  }),
}) }`;

const URL = "https://api.pay.test";

test("a handler answers, its calls are events, and helpers see its state", async () => {
  const harness = await harnessWith(
    PAY,
    `const charge = () => call("pay", "${URL}/charges?a=1", { method: "POST", body: '{"id":7}', headers: { "x-forkspec-caller": "app" } });
    const parent = env.test("parent", async (ctx) => {
      const response = await charge();
      assert.deepEqual([response.status, response.headers.getSetCookie(), response.headers.get("content-length")], [201, ["a=1", "b=2"], "4"]);
      const charges = ctx.fakes.pay.charges();
      expect(charges[0].id).toBe(7);
      ctx.fakes.pay.setPrice(charges[0].id);
    });
    env.test("child", { dependsOn: parent }, async (ctx) => {
      await charge();
      expect(ctx.fakes.pay.count).toBe(2);
      assert.equal(typeof ctx.fakes.pay.charges().unwrap()[1].price, "number");
      const [url, ...names] = await (await call("pay", "${URL}/headers")).json();
      assert.deepEqual([url, names.filter((name) => /forkspec|host/.test(name))], ["${URL}/headers", ["host"]]);
    });
    env.test("webhook", async () => {
      const silent = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => new Promise(() => {}) });
      await call("pay", "${URL}/hook", { method: "POST", body: silent.url.href });
      const { promise, resolve } = Promise.withResolvers();
      const quick = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => new Response(void setTimeout(resolve, 50)) });
      await call("pay", "${URL}/hook", { method: "POST", body: quick.url.href });
      await promise;
    });`,
  );
  const events = await harness.pass("parent");
  expect(events.find((event) => event.kind === "fake")).toMatchObject({
    fake: "pay",
    caller: "app",
    method: "POST",
    url: `${URL}/charges?a=1`,
    requestBody: { text: `{"id":7}` },
    status: 201,
    responseBody: { text: "made", truncated: false },
    durationMs: expect.any(Number),
  });
  const helper = events.find((event) => event.kind === "helper");
  expect(helper).toMatchObject({ service: "pay", name: "charges", location: { line: 33 } });
  expect(events.find((event) => event.matcher === "toBe")).toMatchObject({
    sourceSeq: helper.seq,
    path: ["0", "id"],
  });

  // The same connection serves a later test.
  const calls = (await harness.pass("child")).filter((event) => event.kind === "fake");
  expect(calls.map((event) => event.caller)).toEqual(["app", null]);

  const [, fake, hook] = await harness.pass("webhook");
  expect(hook).toMatchObject({ kind: "http", parentSeq: fake.seq, status: null });
});

test("large and endless bodies pass in both directions", async () => {
  const harness = await harnessWith(
    PAY,
    `env.test("streams", async (ctx) => {
      let left = 140;
      const body = new ReadableStream({ pull: (to) => (left-- ? to.enqueue(new Uint8Array(2 ** 20).fill(97)) : to.close()) });
      assert.equal(await (await call("pay", "${URL}/size", { method: "PUT", body })).text(), String(140 * 2 ** 20));
      const sent = Buffer.alloc(20 * 2 ** 20, "0123456");
      assert(sent.equals(await (await call("pay", "${URL}/echo", { method: "PUT", body: sent })).bytes()));

      const leave = new AbortController();
      const reader = (await call("pay", "${URL}/events", { signal: leave.signal })).body.getReader();
      const next = async () => Buffer.from((await reader.read()).value).toString();
      assert.equal(await next(), "data: 1\\n\\n");
      ctx.fakes.pay.stream().enqueue("data: 2\\n\\n");
      assert.equal(await next(), "data: 2\\n\\n");
      leave.abort();
      await ctx.poll("the stream is cancelled", ctx.fakes.pay.cancelled);
    });
    env.test("breaks", async (ctx) => {
      await call("pay", "${URL}/events");
      ctx.fakes.pay.stream().error(new Error("out of events"));
      await Bun.sleep(20000);
    });`,
  );
  const [upload, , events] = (await harness.pass("streams")).filter((event) => event.kind === "fake");
  expect(upload.requestBody).toEqual({ text: "a".repeat(16384), truncated: true });
  expect(events.responseBody).toEqual({ text: "data: 1\n\ndata: 2\n\n", truncated: true });
  expect((await harness.run("breaks")).failure.message).toBe(
    `fake "pay" threw: GET ${URL}/events failed: out of events`,
  );
});

test("a handler that fails gives a 500, and fails the running test or else the next", async () => {
  const harness = await harnessWith(
    PAY,
    `for (const path of ["throw", "nothing"]) env.test(path, async () => { await call("pay", "${URL}/" + path); });
    env.test("idle", () => {});`,
  );
  const thrown = await harness.run("throw");
  const event = thrown.events.find((event) => event.kind === "fake");
  expect(event).toMatchObject({ seq: thrown.failure.seq, status: 500, error: "no such card" });
  expect(thrown.failure.stack).toMatch(
    /^at explode \(forkspec\/index.ts:18:\d+\)\nat handler \(forkspec\/index.ts:6:/,
  );
  const { failure: nothing } = await harness.run("nothing");

  expect((await call("pay", `${URL}/throw`)).status).toBe(500);
  const { failure: next } = await harness.run("idle");
  expect([thrown.failure, nothing, next].map(show).join("\n\n")).toMatchSnapshot();
  await harness.pass("idle");
});

test("a mistake in a fake's definition has its place and its fix", async () => {
  const replay = (fields) => `{ a: replayFake({ name: "A", hostnames: ["a.test"],\n${fields} }) }`;
  const cases = [
    `[]`,
    `{ a: { name: "A" } }`,
    `{ a: defineFake({ name: "A", hostnames: ["a.test"] }) }`,
    `{ a: defineFake({ name: "A", hostnames: ["a.test"], handler() {},\nstate: {} }) }`,
    replay(`hostname: "a.test"`),
    `{ a: replayFake({ name: "A",\nhostnames: ["https://a.test:443/v1"] }) }`,
    `{ a: replayFake({ name: "A",\nhostnames: ["127.0.0.1"] }) }`,
    replay(`mode: "recrod"`),
    replay(`secrets: ["KEY"]`),
    replay(`secrets: { KEY: "x" }`),
    replay(`secrets: { KEY: "placeholder", OTHER: "placeholder-2" }`),
    replay(`cassette: "../a.json"`),
    replay(`match: { ignoreQeury: true }`),
    `{ "a/b": replayFake({ name: "A", hostnames: ["a.test"] }), a_b: replayFake({ name: "B", hostnames: ["b.test"] }) }`,
  ];
  const problems = [];
  for (const fakes of cases) {
    problems.push(show((await discover(project({ "forkspec/index.ts": suiteWith(fakes) }))).problem));
  }
  expect(problems.join("\n\n")).toMatchSnapshot();
});

test("a replay fake's defaults", async () => {
  const index = suiteWith(`{ pay: replayFake({ name: "Pay", hostnames: ["API.pay.test.", "*.pay.test"] }) }`);
  const { suite } = await discover(project({ "spectest/index.ts": index }), "spectest");
  expect(suite.environment.fakes).toMatchObject([
    {
      key: "pay",
      hostnames: ["api.pay.test", "*.pay.test"],
      location: { file: "spectest/index.ts", line: 1 },
      replay: { mode: "auto", cassette: "spectest/cassettes/pay.json", secrets: {} },
    },
  ]);
});

test("a GET with a body fails the test, since the fake can't read it", async () => {
  const harness = await harnessWith(
    PAY,
    `env.test("search", async () => {
      const socket = (await import("node:net")).connect(7999, "127.0.0.1");
      socket.write("GET / HTTP/1.1\\r\\nhost: api.pay.test\\r\\nx-forkspec-fake: pay\\r\\nx-forkspec-url: ${URL}/headers\\r\\ncontent-length: 3\\r\\n\\r\\nq=1");
      await new Promise((resolve) => socket.once("data", resolve));
      socket.destroy();
    });`,
  );
  expect(JSON.stringify(await harness.run("search"))).toContain(`can't read the body of GET ${URL}/headers`);
});
