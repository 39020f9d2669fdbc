/** Builds run records as `--json` writes them. */

export const text = (value, truncated = false) => ({
  text: typeof value === "string" ? value : JSON.stringify(value),
  truncated,
});
export const at = (line, source) => ({ file: "forkspec/tests/orders.ts", line, column: 3, text: source });
export const attachment = (kind, name, file) => ({ kind, name, path: `.forkspec/runs/1/${file}` });

export function http(url, body, more = {}) {
  const headers = { requestHeaders: [], responseHeaders: [["content-type", "application/json"]] };
  return {
    kind: "http",
    method: "GET",
    url,
    ...headers,
    requestBody: null,
    status: 200,
    responseBody: body,
    ...more,
  };
}

export function sql(query, rows, more = {}) {
  return { kind: "sql", service: "db", query, params: [], rows, rowCount: rows.length, ...more };
}

export function check(sourceSeq, path, actual, more = {}) {
  return {
    kind: "assertion",
    matcher: "toBe",
    passed: true,
    message: null,
    sourceSeq,
    path,
    expected: actual,
    actual,
    ...more,
  };
}

export function browse(action, more = {}) {
  return {
    kind: "browser",
    session: "default",
    action,
    target: null,
    args: [],
    url: null,
    value: null,
    ...more,
  };
}

/** Its events are numbered in order, 10 ms apart. */
export function testOf(id, events = [], more = {}) {
  const common = { parentSeq: null, durationMs: 5, location: null, error: null };
  return {
    id,
    name: id,
    group: [],
    parent: null,
    tags: [],
    status: more.error ? "failed" : "passed",
    durationMs: 10 * events.length + 10,
    forkMs: null,
    error: null,
    events: events.map((event, index) => ({
      seq: index + 1,
      startMs: 10 * (index + 1),
      ...common,
      ...event,
    })),
    ...more,
  };
}

export function runOf(tests, more = {}) {
  const exitCode = tests.some((test) => test.status === "failed") ? 1 : 0;
  return {
    version: 1,
    engine: "criu",
    environment: "shop",
    exitCode,
    durationMs: 1234,
    error: null,
    warnings: [],
    tests,
    ...more,
  };
}

const order = {
  id: 7,
  items: [
    { sku: "tea", price: 450 },
    { sku: "cup", price: 900 },
  ],
  total: 1305,
};

export const shop = runOf([
  testOf("signs up", [http("http://app/users", text({ ok: true }))]),
  testOf(
    "places an order",
    [
      http("http://app:3000/orders/7", text(order), {
        location: at(8, "const response = await ctx.fetch(url);"),
      }),
      sql("select stock, name from products", [
        { name: "tea", stock: 4 },
        { name: "cup", stock: null },
      ]),
      check(1, ["status"], "200"),
      check(2, ["0", "name"], '"tea"'),
      check(1, ["body", "items", "<find>", "price"], "900"),
      { kind: "step", label: "ships", durationMs: 55 },
      {
        kind: "exec",
        service: "app",
        command: "bin/ship 7",
        exitCode: 0,
        stdout: text("packed\nsent 2 items\n"),
        stderr: text(""),
        parentSeq: 6,
      },
      check(7, ["stdout"], '"packed"', { matcher: "toContain", expected: '"2 items"', parentSeq: 6 }),
      {
        kind: "poll",
        label: "the mail arrives",
        attempts: 12,
        value: text("{ to: 'ada', read: false }"),
        parentSeq: 6,
        durationMs: 15,
      },
      http("http://mail/inbox", text([]), { parentSeq: 9 }),
      check(9, ["to"], '"ada"', { parentSeq: 6 }),
      {
        ...http("https://api.pay.test/charges", text({ paid: true })),
        kind: "fake",
        fake: "pay",
        caller: "app",
        method: "POST",
      },
      check(null, [], "true", { message: "the clock is set" }),
      check(1, ["body", "total"], "1305", { passed: false, expected: "1350" }),
    ],
    {
      parent: "signs up",
      group: ["orders"],
      tags: ["slow"],
      error: {
        message: "expected 1305 to be 1350",
        expected: "1350",
        actual: "1305",
        seq: 14,
        location: at(21, "expect(order.total).toBe(1350);"),
      },
      lines: [
        { service: "app", atMs: 12, text: "\x1b[31mERROR\x1b[0m no tax rate for cup" },
        { service: "app", atMs: 72, text: "shipping 7" },
        { service: null, atMs: 125, text: "charged" },
      ],
      omittedLines: 40,
      unknownHosts: [{ service: "app", hostname: "tax.example.test" }],
    },
  ),
  testOf("refunds it", [], { parent: "places an order", status: "blocked", reason: "its parent failed" }),
  testOf("exports", [http("http://app/export", null, { status: null, durationMs: null })], {
    error: { message: "timed out", seq: 1 },
  }),
]);
