import { expect, test } from "bun:test";
import { inspect } from "node:util";
import { linkOf, takeLink } from "../src/core/provenance/link";
import { unwrapDeep } from "../src/core/provenance/unwrap";
import { op } from "../src/core/timeline/entry";
import { wrap } from "../src/core/wrapping/wrap";
import { field } from "../src/index";

const fromOp = (value) => wrap(value, { seq: 7 });

/** Where an assertion on `value` would point. */
function source(value) {
  const link = takeLink(value);
  return link && [link.origin?.seq, ...link.path].join(" ");
}

test("a primitive is a carrier", () => {
  const n = fromOp(2);
  expect(typeof n).toBe("object");
  expect([n.unwrap(), n.valueOf(), n.toJSON(), n[Symbol.toPrimitive]("string"), n.toString()]).toEqual([
    2,
    2,
    2,
    2,
    "2",
  ]);
  expect([`${n}!`, n + 1, n * n, n > 1, JSON.stringify({ n })]).toEqual(["2!", 3, 4, true, '{"n":2}']);
  // biome-ignore lint/suspicious/noDoubleEquals: loose equality is what is tested
  expect([n == 2, n === 2]).toEqual([true, false]);
  expect([fromOp(false), fromOp(""), fromOp(1n)].map((value) => value.unwrap())).toEqual([false, "", 1n]);
});

test("null, undefined and functions are raw", () => {
  expect([fromOp(null), fromOp(undefined), fromOp(parseInt)]).toEqual([null, undefined, parseInt]);
});

test("the note of a null serves once, and the next op clears it", async () => {
  const row = fromOp({ deletedAt: null, user: {} });
  expect(source(row.deletedAt)).toBe("7 deletedAt");
  expect(source(null)).toBeUndefined();
  expect(source(row.user.missing)).toBe("7 user missing");

  const early = row.deletedAt;
  await op("step", { kind: "step", label: "" }, async () => {});
  expect(source(early)).toBeUndefined();

  void row.deletedAt;
  expect(source(undefined)).toBeUndefined();
  await row;
  JSON.stringify(row.user);
  expect(source(undefined)).toBeUndefined();
});

test("an object is a lazy, read-only view", () => {
  let reads = 0;
  const raw = Object.freeze({
    user: Object.freeze({ name: "Ann", tags: Object.freeze(["a"]) }),
    get lazy() {
      return ++reads;
    },
  });
  const view = fromOp(raw);
  expect(source(view.user.tags[0])).toBe("7 user tags 0");
  expect(view.unwrap() === raw).toBe(true);
  expect(reads).toBe(0);
  expect([Object.keys(view), "user" in view, Object.keys(view.user.tags)]).toEqual([
    ["user", "lazy"],
    true,
    ["0"],
  ]);
  expect(source({ ...view.user }.name)).toBe("7 user name");
  expect(JSON.stringify(view.user)).toBe('{"name":"Ann","tags":["a"]}');
  expect(() => Object.assign(view.user, { name: "Bo" })).toThrow("read-only");
  expect(() => delete view.user).toThrow("read-only");
});

test("consoles print the value", () => {
  for (const print of [inspect, Bun.inspect]) {
    expect(print(fromOp({ a: [1] }))).toBe(print({ a: [1] }));
    expect(print(fromOp([1]))).toBe(print([1]));
    expect(print(fromOp(5))).toBe("5");
  }
});

test("methods are bound to the raw object", () => {
  const { at, map } = fromOp({ at: new Date(0), map: new Map([["a", 1]]) });
  const { toISOString } = at;
  expect([toISOString(), map.get("a"), [...map], at instanceof Date]).toEqual([
    "1970-01-01T00:00:00.000Z",
    1,
    [["a", 1]],
    true,
  ]);
  expect([+at, JSON.stringify(at), source(map.size)]).toEqual([
    0,
    '"1970-01-01T00:00:00.000Z"',
    "7 map size",
  ]);
});

test("a view is never thenable", async () => {
  // biome-ignore lint/suspicious/noThenProperty: a thenable is what is tested
  const view = fromOp({ then: (resolve) => resolve("taken") });
  expect((await view) === view).toBe(true);
  expect(fromOp(JSON.parse('{"then":"later"}')).then.unwrap()).toBe("later");
});

test("the data's own unwrap and transform win", () => {
  const view = fromOp({ unwrap: 1, transform: null });
  expect([source(view.unwrap), source(view.transform)]).toEqual(["7 unwrap", "7 transform"]);
});

test("an array's length, iteration and other methods are raw", () => {
  const list = fromOp([1, 2]);
  expect([list.length, [...list], Array.from(list), list.join("-"), Array.isArray(list)]).toEqual([
    2,
    [1, 2],
    [1, 2],
    "1-2",
    true,
  ]);
  expect([source(list[1]), source(list[5])]).toEqual(["7 1", "7 5"]);
});

const isTwo = (item) => item === 2;
test.each([
  ["find", isTwo],
  ["findLast", isTwo],
  ["at", -1],
  ["map", isTwo],
  ["filter", isTwo],
  ["slice", 1],
  ["flat", 1],
  ["flatMap", isTwo],
  ["concat", [4]],
  ["includes", 2],
  ["indexOf", 2],
  ["lastIndexOf", 2],
  ["findIndex", isTwo],
  ["findLastIndex", isTwo],
  ["some", isTwo],
  ["every", isTwo],
])("%s sees raw items and wraps its result", (name, argument) => {
  const raw = [1, 2, [3], 2];
  const result = fromOp(raw)[name](fromOp(argument));
  expect(result.unwrap()).toEqual(raw[name](argument));
  expect(source(result)).toBe(`7 <${name}>`);
});

test("a predicate may give a wrapped false, and a search that finds nothing is linked", () => {
  expect(source(fromOp([1]).find(() => fromOp(false)))).toBe("7 <find>");
  expect(
    fromOp([1])
      .some(() => fromOp(false))
      .unwrap(),
  ).toBe(false);
});

test("a response", async () => {
  const response = fromOp(new Response('{"a":[1]}', { status: 201, headers: { x: "y" } }));
  for (const name of ["status", "ok", "statusText", "url", "redirected", "type"]) {
    expect(source(response[name])).toBe(`7 ${name}`);
  }
  expect(source((await response.clone().json()).a[0])).toBe("7 body a 0");
  expect(source(await response.clone().text())).toBe("7 body");
  const bytes = await response.clone().arrayBuffer();
  expect([response.headers, response.body, response.bodyUsed, bytes].filter(linkOf)).toEqual([]);
  expect(await response.unwrap().text()).toBe('{"a":[1]}');
});

test("unwrap removes every layer", () => {
  expect(fromOp(fromOp(fromOp(1))).unwrap()).toBe(1);
  const shared = { plain: true };
  const mixed = { a: [fromOp(1)], map: new Map([[fromOp("k"), new Set([fromOp(2)])]]), shared };
  mixed.self = mixed;
  const raw = fromOp(mixed).unwrap();
  expect([raw.a[0], raw.map.get("k").has(2), raw.shared === shared, raw.self === raw]).toEqual([
    1,
    true,
    true,
    true,
  ]);
  expect(source(mixed.a[0])).toBe("7");
  expect(unwrapDeep(shared)).toBe(shared);
});

test("transform maps the raw value and keeps the link", async () => {
  const body = fromOp({ text: '{"id":3}' });
  expect(source(body.text.transform("parsed", JSON.parse).id)).toBe("7 text <parsed> id");
  expect(source(body.transform("nothing", () => null))).toBe("7 <nothing>");
  expect((await body.transform("later", async ({ text }) => text.length)).unwrap()).toBe(8);
});

test("field reads null-safely and keeps the link", () => {
  const body = fromOp({ user: null, list: [{ id: 1 }] });
  const missing = field(body, "user", "name");
  const found = field(body.list, 0, "id");
  const afterNull = field(body.user, "id");
  expect([missing, found, afterNull].map(source)).toEqual(["7 user name", "7 list 0 id", "7 user id"]);
  expect([missing, found, field(body, "user")].map(unwrapDeep)).toEqual([undefined, 1, null]);
});

test("no global prototype is touched", () => {
  expect([{}, [], "", 1, new Response()].filter((value) => value.unwrap || value.transform)).toEqual([]);
});

test("a wrapped string has its length and its characters", () => {
  const { error, empty, count } = wrap({ error: "bad", empty: "", count: 3 }, null);
  expect([error.length, empty.length, count.length]).toEqual([3, 0, undefined]);
  expect([error[0].unwrap(), error[3]]).toEqual(["b", undefined]);
});
