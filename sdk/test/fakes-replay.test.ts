import { expect, test } from "bun:test";
import { join, relative } from "node:path";
import { readCassette } from "../src/features/fakes/cassette";
import { factsOf } from "../src/features/fakes/facts";
import { findInJson } from "../src/features/fakes/json";
import { fit } from "../src/features/fakes/marks";
import { call, harnessWith, suiteWith } from "./fakes-suite";
import { cleanUpAfterEach, discover, project, show } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

const URL = "https://api.pay.test";
const PATH = "forkspec/cassettes/pay.json";
const FORM = { "content-type": "application/x-www-form-urlencoded" };
const PAY = `{
  pay: replayFake({ name: "Pay", hostnames: ["api.pay.test"],
    match: { ignoreQuery: ["now"], ignoreBody: ["now"], paths: ["/files/*"], headers: ["X-Account"] } }),
  mail: replayFake({ name: "Mail", hostnames: ["api.mail.test"], mode: "replay" }),
  loose: replayFake({ name: "Loose", hostnames: ["loose.test"], match: { ignoreQuery: true, ignoreBody: true, repeat: true } }),
}`;

function recorded(line, request, response) {
  const [method, path] = line.split(" ");
  return { request: { method, url: URL + path, ...request }, response: { status: 200, ...response } };
}

const cassette = (calls) => JSON.stringify({ version: 1, calls }, null, 2);
const LONG = JSON.rawJSON("9007199254740993");
const CASSETTE = cassette([
  recorded("GET /job?a=1&b=x%20y", {}, { text: "queued" }),
  recorded(
    "POST /charges",
    { json: { amount: 5, card: { id: LONG } } },
    { status: 201, json: { z: LONG, a: [] } },
  ),
  recorded("GET /job?a=1&b=x%20y", {}, { json: { done: true }, indent: 2, newline: true }),
  recorded("POST /form", { headers: FORM, text: "a=1&b=2" }, { text: ["one\r", "two", ""] }),
  recorded("PUT /files/*", { base64: "AP8=" }, { base64: "/wAB", headers: { "set-cookie": ["a=1", "b=2"] } }),
  recorded("GET /me", { headers: { "x-account": "7" } }, { status: 204 }),
  recorded("HEAD /size", {}, { headers: { "content-length": "12" } }),
  recorded(
    "POST /upload",
    { headers: { "content-type": "multipart/form-data; boundary=old" }, text: "--old\r\nx\r\n--old--" },
    { text: "stored" },
  ),
]);
const FILES = {
  [PATH]: CASSETTE,
  "forkspec/cassettes/loose.json": cassette([recorded("POST /", {}, { text: "any" })]),
};
const EXACT = { ignoreQuery: [], ignoreBody: [], paths: [], headers: [] };
const CHARGE = `{ "card": { "now": 1, "id": 9007199254740993 }, "amount": 5.0 }`;

function read(content) {
  const calls = [];
  readCassette(relative(".", join(project({ "a.json": content }), "a.json")), null, (one) => calls.push(one));
  return calls;
}

const pay = (path, init) => call("pay", URL + path, init);
const text = async (response) => (await response).text();

test("a request gets its recorded answers in order, byte for byte", async () => {
  const harness = await harnessWith(PAY, `env.test("idle", () => {});`, FILES);
  const done = `{\n  "done": true\n}\n`;
  for (const answer of ["queued", done, done]) expect(await text(pay("/job?b=x+y&now=3&a=1"))).toBe(answer);

  const charge = await pay("/charges", {
    method: "POST",
    body: Bun.gzipSync(CHARGE),
    headers: { "content-encoding": "gzip" },
  });
  expect([charge.status, await charge.text()]).toEqual([201, `{"z":9007199254740993,"a":[]}`]);
  expect(await text(pay("/form", { method: "POST", headers: FORM, body: "b=2&m[now]=1&a=%31" }))).toBe(
    "one\r\ntwo\n",
  );

  const file = await pay("/files/123", { method: "PUT", body: new Uint8Array([0, 255]) });
  expect([[...(await file.bytes())], file.headers.getSetCookie()]).toEqual([
    [255, 0, 1],
    ["a=1", "b=2"],
  ]);
  expect((await pay("/me", { headers: { "x-account": "7", "x-other": "1" } })).status).toBe(204);
  expect((await pay("/size", { method: "HEAD" })).headers.get("content-length")).toBe("12");
  const headers = { "content-type": `multipart/form-data; boundary="new"` };
  expect(await text(pay("/upload", { method: "POST", headers, body: "--new\r\nx\r\n--new--" }))).toBe(
    "stored",
  );
  for (const body of ["a", "b"])
    expect(await text(call("loose", `${URL}/?${body}`, { method: "POST", body }))).toBe("any");

  await harness.pass("idle");
  expect(harness.requests).toEqual([]);
});

test("a request with no recording fails the test, with the nearest and the difference", async () => {
  const post = (path, body) =>
    `await call("pay", "${URL}${path}", { method: "POST", body: ${JSON.stringify(body)} });`;
  const cases = [
    post("/charges", `{"amount":"5","card":{"id":9007199254740992},"note":null}`),
    `await call("pay", "${URL}/job?a=2");`,
    `await call("pay", "${URL}/me", { headers: { "x-account": "8", authorization: "hidden" } });`,
    post("/charges", CHARGE).repeat(2),
    `await call("mail", "https://api.mail.test/send");`,
  ];
  const tests = cases.map((body, index) => `env.test("${index}", async () => { ${body} });`);
  const harness = await harnessWith(PAY, tests.join("\n"), FILES);
  const messages = [];
  for (const index of cases.keys()) {
    const { failure, events } = await harness.run(String(index));
    expect(events.find((event) => event.seq === failure.seq)).toMatchObject({ kind: "fake", status: 500 });
    messages.push(show(failure));
  }
  expect(messages.join("\n\n")).toMatchSnapshot();
  expect(harness.requests).toEqual([]);
});

test("a fake that records asks the runner, and says how many answers it has used", async () => {
  const harness = await harnessWith(
    PAY,
    `env.test("job", async () => { await call("pay", "${URL}/job"); });`,
    FILES,
  );
  await pay("/job?a=1&b=x+y");
  await harness.job({ type: "record", fakes: ["pay"] });
  harness.answer = () => ({ type: "upstream", status: 202, headers: [["a", "b"]], bodyBase64: btoa("real") });
  const response = await pay("/job?a=1&b=x+y", { headers: { "x-key": "placeholder" } });
  expect([response.status, response.headers.get("a"), await response.text()]).toEqual([202, "b", "real"]);
  expect(await text(call("loose", URL, { method: "POST" }))).toBe("any");
  expect(harness.requests).toMatchObject([{ fake: "pay", url: `${URL}/job?a=1&b=x+y`, position: 1 }]);
  expect(harness.requests[0].headers).toContainEqual(["x-key", "placeholder"]);

  harness.answer = () => ({ type: "error", message: "it needs the secret KEY" });
  expect((await harness.run("job")).failure.message).toBe("it needs the secret KEY");
});

test("a damaged cassette stops discovery, at its place", async () => {
  const good = cassette([recorded("GET /", {}, { text: "é" })]);
  const cases = [
    good.slice(0, 130),
    good.replace(`"status"`, `\n<<<<<<< ours\n=======\n>>>>>>> theirs\n"status"`),
    good.replace(`"version": 1`, `"version": 2`),
    good.replace(`"GET",`, `"GET"`),
    good.replace("200", `"200"`),
    good.replace(`"text"`, `"txet"`),
    good.replace(`"text"`, `"base64"`),
    `{ "name": "app", "version": "1.0.0" }`,
    "",
    Buffer.from(`\ufeff${good}`, "utf16le"),
  ];
  const problems = [];
  for (const content of cases) {
    problems.push(
      show((await discover(project({ "forkspec/index.ts": suiteWith(PAY), [PATH]: content }))).problem),
    );
  }
  expect(problems.join("\n\n")).toMatchSnapshot();
});

test("a cassette reads the same with CRLF or a byte-order mark, and any cut is found", () => {
  expect(read(`\ufeff${CASSETTE.replaceAll("\n", "\r\n")}`)).toEqual(read(CASSETTE));
  const whole = Buffer.from(cassette([recorded("GET /", { json: [false, -1.5e-9, "é\u0001"] }, {})]));
  for (let length = 1; length < whole.length; length++) {
    expect(() => read(whole.subarray(0, length))).toThrow("is cut short");
  }
});

test("a cassette past a limit is refused by name, but a body may be as deep as it likes", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  const nested = cassette([recorded("GET /", {}, { json: 7 })]).replace("7", deep);
  expect(() => read(nested)).toThrow(/^the cassette .*a.json is nested more than 120 levels deep/);
  expect(() => read(Buffer.alloc(50 * 2 ** 20 + 1))).toThrow(/^the cassette .*a.json is larger than 50 MB/);
  const [{ request }] = read(cassette([recorded("POST /", { text: deep }, {})]));
  expect(factsOf(request, EXACT).get("body")).toBe(JSON.stringify(deep));
});

test("a mark matches any value that meets its check, and nothing around it", () => {
  const facts = (body) =>
    factsOf({ method: "POST", url: URL, headers: new Headers(), body: Buffer.from(body) }, EXACT);
  const values = (sent, stored) => [...(fit(facts(sent), facts(stored))?.values.values() ?? ["no"])];
  const { pick, some } = seeded(2);
  const mark = "forkspec-secret-password-1";
  for (let round = 0; round < 300; round++) {
    const password = `p${some(8, () => pick([...'a1 é"\\&<%+~'])).join("")}`;
    const sum = new Bun.CryptoHasher("sha256").update(`forkspec-secret:${password}`).digest("hex");
    const bodies = [
      (user, value) => JSON.stringify({ user, password: value }),
      (user, value) => JSON.stringify({ inner: JSON.stringify({ password: value, user }) }),
      (user, value) => `<a><p>${Bun.escapeHTML(value)}</p><u>${user}</u></a>`,
    ];
    for (const body of bodies) {
      for (const stored of [`${mark}~`, `${mark}.${sum.slice(0, 8)}~`]) {
        expect(values(body("ada", password), body("ada", stored))).toEqual([password]);
        expect(values(body("bob", password), body("ada", stored))).toEqual(["no"]);
        expect(values(body("ada", ""), body("ada", stored))).toEqual(["no"]);
      }
      expect(values(body("ada", "other"), body("ada", `${mark}.${sum.slice(0, 8)}~`))).toEqual(["no"]);
    }
  }
});

test("the search for a mistake in JSON agrees with JSON.parse", () => {
  const { pick, some } = seeded(1);
  const pieces = ["{", "}", "[", "]", ",", ":", `"a"`, `"a":`, `"`, "\\", "1", "-", ".5", "null", " ", "\n"];
  let valid = 0;
  for (let round = 0; round < 20000; round++) {
    const json = some(6, () => pick(pieces)).join("");
    let parses = true;
    try {
      JSON.parse(json);
      valid++;
    } catch {
      parses = false;
    }
    if (parses !== (findInJson(json, null) === null)) throw new Error(`they disagree on ${json}`);
  }
  expect(valid).toBeGreaterThan(200);
});
