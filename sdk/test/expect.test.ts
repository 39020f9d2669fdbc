import { expect as check, test } from "bun:test";
import { matchers } from "../src/api/expect/matchers";
import { Job } from "../src/core/timeline/job";
import { wrap } from "../src/core/wrapping/wrap";
import { assert, expect, expectRaw } from "../src/index";
import { seeded } from "./seeded";

// The package's ES module wrapper exports nothing under Bun.
const jest = require("expect").expect;

const fromOp = (value) => wrap(value, { seq: 7 });

function passes(run) {
  // Capturing stacks would be most of these tests' time.
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  try {
    run();
    return true;
  } catch {
    return false;
  } finally {
    Error.stackTraceLimit = limit;
  }
}

async function eventsOf(body) {
  const events = [];
  const job = new Job((event) => events.push(event));
  try {
    await job.run(body);
  } finally {
    job.end();
  }
  return events;
}

class Point {
  a = 1;
}

/** Each is made afresh for either side. */
const SAMPLES = [
  ...[
    0,
    -0,
    1,
    1.004,
    2,
    Number.NaN,
    Number.POSITIVE_INFINITY,
    1n,
    "",
    "a",
    "ab",
    "1",
    "a.b",
    true,
    false,
    null,
    undefined,
  ].map((value) => () => value),
  () => [],
  () => [1],
  () => [1, 2],
  () => [undefined],
  () => new Array(1),
  () => ["a", { a: 1 }],
  () => [{ a: 1, b: 2 }],
  () => [{ a: 1 }],
  () => ({}),
  () => ({ a: 1 }),
  () => ({ a: 1, b: undefined }),
  () => ({ a: 1, b: null }),
  () => ({ a: { b: 1 } }),
  () => ({ a: { b: 1, c: 2 } }),
  () => ({ a: {} }),
  () => ({ a: new Date(1) }),
  () => ({ a: new Date(2) }),
  () => new Point(),
  () => new Date(1),
  () => new Date(2),
  () => /a/,
  () => /a/i,
  () => new Set([1, 2]),
  () => new Set([2, 1]),
  () => new Set([{ a: 1 }]),
  () => new Map([["a", 1]]),
  () => new Map([["a", 2]]),
  () => new Uint8Array([1]),
  () => new Uint8Array([1, 2]),
  () => new Error("a"),
  () => new Error("b"),
  () => new TypeError("a"),
  () => new URL("http://a/"),
  () => new URL("http://b/"),
  () => Point,
];

const DEEP = ["toEqual", "toStrictEqual", "toMatchObject"];
const FEW = [0, 1, 1.004, 1n, Number.NaN, "", "a", "a.b", null, undefined, /a/, Point].map(
  (value) => () => value,
);
const NEGATIONS = [(expectation) => expectation, (expectation) => expectation.not];

test.each(Object.keys(matchers).filter((name) => name !== "toThrow" && !DEEP.includes(name)))(
  "%s agrees with Jest's, on misuse too",
  (name) => {
    const unary = /^toBe(Truthy|Falsy|Null|Undefined|Defined|NaN)$/.test(name);
    let passed = 0;
    for (const actual of SAMPLES) {
      for (const expected of unary ? [() => undefined] : [...FEW, actual]) {
        for (const side of NEGATIONS) {
          const ours = passes(() => side(expect(fromOp(actual())))[name](fromOp(expected())));
          const theirs = passes(() => side(jest(actual()))[name](expected()));
          if (ours !== theirs)
            throw new Error(`Jest says ${theirs}: ${side} ${actual} ${Bun.inspect(expected())}`);
          passed += Number(theirs);
        }
      }
    }
    check(passed).toBeGreaterThan(0);
  },
);

/** Whether Jest's verdict may rest on one of the two rules that we leave out. */
function isVacuous(name, actual, expected) {
  const loose = (value) => {
    if (Array.isArray(value)) return (value.length > 0 && value.at(-1) === undefined) || value.some(loose);
    return value?.constructor === Object && Object.values(value).some(loose);
  };
  const bare = (value) => {
    if (typeof value !== "object" || value === null) return false;
    if (value.constructor !== Object && !Array.isArray(value)) return true;
    return Object.keys(value).length === 0 || Object.values(value).some(bare);
  };
  return (
    name !== "toStrictEqual" &&
    (loose(actual) || loose(expected) || (name === "toMatchObject" && bare(expected)))
  );
}

test.each(DEEP)("%s agrees with Jest's", (name) => {
  const { pick, below, some } = seeded(1);
  const make = (depth) => {
    const kind = depth === 0 ? 0 : below(3);
    if (kind === 0) return pick([1, 1, 1, null, undefined]);
    const items = some(2, () => make(depth - 1));
    return kind === 1 ? items : Object.fromEntries(items.map((item) => [pick(["a", "b"]), item]));
  };
  const pairs = [
    ...SAMPLES.flatMap((actual) => SAMPLES.map((expected) => [actual(), expected()])),
    ...Array.from({ length: 1000 }, () => [make(2), make(2)]),
  ];
  let equal = 0;
  for (const [actual, expected] of pairs) {
    const theirs = passes(() => jest({ value: actual })[name]({ value: expected }));
    const ours = passes(() => expect(fromOp({ value: actual }))[name]({ value: fromOp(expected) }));
    const excused = !ours && isVacuous(name, actual, expected);
    if (ours !== theirs && !excused)
      throw new Error(`Jest says ${theirs}: ${Bun.inspect([actual, expected])}`);
    equal += Number(ours);
  }
  check(equal).toBeGreaterThan(100);
});

test("what Jest passes without checking anything fails", () => {
  check(passes(() => expectRaw("ids", [undefined]).toEqual([]))).toBe(false);
  check(passes(() => expectRaw("user", { name: "Ann" }).toMatchObject({ name: /Bo/ }))).toBe(false);
  check(passes(() => expectRaw("user", { address: 1 }).toMatchObject({ address: {} }))).toBe(false);
  expectRaw("user", { address: { city: "Oslo" }, at: new Date(1) }).toMatchObject({
    address: {},
    at: new Date(1),
  });
});

test("asymmetric matchers agree with Jest's", () => {
  const makers = [
    (e) => e.anything(),
    ...[String, Number, Boolean, BigInt, Array, Date, Point].map((type) => (e) => e.any(type)),
    ...[(e) => e, (e) => e.not].flatMap((side) => [
      (e) => side(e).stringContaining("b"),
      (e) => side(e).stringMatching("^a."),
      (e) => side(e).arrayContaining([{ a: e.any(Number) }]),
    ]),
    (e) => e.objectContaining({ a: 1 }),
    (e) => e.closeTo(1),
  ];
  for (const make of makers) {
    for (const actual of SAMPLES) {
      const theirs = passes(() => jest({ value: actual() }).toEqual({ value: make(jest) }));
      const ours = passes(() => expect(fromOp({ value: actual() })).toEqual({ value: make(expect) }));
      check(ours, `${Bun.inspect(make(expect))} on ${Bun.inspect(actual())}`).toBe(theirs);
    }
  }
});

test("toThrow agrees with Jest's", () => {
  const fail = () => {
    throw new TypeError("no way");
  };
  for (const run of [fail, () => {}, 1]) {
    for (const expected of [
      undefined,
      "way",
      "yes",
      /^no/,
      /^way/,
      TypeError,
      RangeError,
      new Error("no way"),
      new Error("no"),
      5,
    ]) {
      check(passes(() => expect(run).toThrow(expected))).toBe(passes(() => jest(run).toThrow(expected)));
      check(passes(() => expect(run).not.toThrow(expected))).toBe(
        passes(() => jest(run).not.toThrow(expected)),
      );
    }
  }
  check(() => expect(async () => fail()).not.toThrow()).toThrow("the function is async");
});

test("values with hidden state, or with cycles, are compared", () => {
  check(passes(() => expect(new Response("a")).toEqual(new Response("b")))).toBe(false);
  check(passes(() => expect(new Headers({ a: "1" })).toEqual(new Headers({ a: "2" })))).toBe(false);
  const loop = (id) => {
    const node = { id };
    return Object.assign(node, { node });
  };
  check(passes(() => expect(loop(1)).toEqual(loop(1)))).toBe(true);
  check(() => expect(loop(1)).toEqual(loop(2))).toThrow("to equal");
});

test("resolves and rejects", async () => {
  const events = await eventsOf(async () => {
    await expect(Promise.resolve(fromOp({ a: 1 }).a)).resolves.toBe(1);
    await expect(Promise.reject(new Error("no"))).rejects.not.toThrow("yes");
    await expect(() => Promise.reject({ code: 1 })).rejects.toEqual({ code: 1 });
  });
  check(events.map(({ matcher, sourceSeq }) => [matcher, sourceSeq])).toEqual([
    ["resolves.toBe", 7],
    ["rejects.not.toThrow", null],
    ["rejects.toEqual", null],
  ]);
  await check(expect(Promise.resolve(1)).rejects.not.toBe(2)).rejects.toThrow("the promise resolved to 1");
  await check(expect(Promise.reject(1)).resolves.not.toBe(2)).rejects.toThrow("the promise rejected with 1");
  await check(expect(1).resolves.toBe(1)).rejects.toThrow("must be a promise");
});

test("base64Decoded stays linked, and refuses what is not base64", async () => {
  const [event] = await eventsOf(() =>
    expect(fromOp({ data: "aMOp\nIQ==" }).data)
      .base64Decoded()
      .not.toBe("x"),
  );
  check(event).toMatchObject({
    matcher: "not.toBe",
    sourceSeq: 7,
    path: ["data", "<base64Decoded>"],
    actual: '"hé!"',
  });
  check(() => expect(fromOp("a secret!")).base64Decoded().not.toContain("secret")).toThrow("must be base64");
});

test("the expected side may hold wrapped values, and doesn't take the link", async () => {
  const other = wrap({ id: 1, gone: null }, { seq: 2 });
  const events = await eventsOf(() => {
    expect(fromOp([{ id: 1 }])).toEqual([{ id: other.id }]);
    expect(fromOp({ gone: null }).gone).toBe(other.gone);
    expectRaw("plain", null).toBeNull();
  });
  check(events.map(({ sourceSeq }) => sourceSeq)).toEqual([7, 7, null]);
  check(() => expectRaw(5)).toThrow("takes a message, then the value");
});

test("assert is strict, unwraps deeply and is recorded", async () => {
  const response = fromOp(new Response("", { status: 500 }));
  check(() => assert(response.ok)).toThrow(assert.AssertionError);
  check(() => assert.ok(response.ok, "my words")).toThrow("my words");
  check(() => assert.equal(response.status, "500")).toThrow('expected 500 to equal "500"');
  check(() => assert.notEqual(response.status, 500)).toThrow(assert.AssertionError);
  check(() => assert.notDeepEqual({ a: [response.status] }, { a: [500] })).toThrow(assert.AssertionError);
  check(() => assert.strict(response.ok)).toThrow(assert.AssertionError);
  const events = await eventsOf(async () => {
    assert.deepEqual({ a: [response.status] }, { a: [500] });
    assert.match(fromOp({ text: "abc" }).text, /b/, "has a b");
    await assert.rejects(Promise.reject(new Error("no")), /no/);
    passes(() => assert.fail());
  });
  check(events.map(({ matcher, passed, path, message }) => [matcher, passed, path, message])).toEqual([
    ["assert.deepEqual", true, [], null],
    ["assert.match", true, ["text"], "has a b"],
    ["assert.rejects", true, [], null],
    ["assert.fail", false, [], null],
  ]);
});
