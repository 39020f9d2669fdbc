import { expect, test } from "bun:test";
import { logPattern } from "../src/api/define/pattern";
import { Input } from "../src/core/source/input";
import { closest } from "../src/core/source/problem";
import { readManifests } from "../src/features/components/kubernetes/manifests";
import { splitStatements } from "../src/features/components/statements";
import { seeded } from "./seeded";

const pattern = (value) => logPattern(Input.argument("the pattern", value));

test.each([
  ["ready (100%) [a.b]", String.raw`ready \(100%\) \[a\.b\]`],
  [/^listening on \d{2,5}$/gim, String.raw`(?im)^listening on \d{2,5}$`],
  [/http:\/\/\w+/, String.raw`http://\w+`],
  [/{"up":true}/, String.raw`\{"up":true\}`],
  // biome-ignore lint/correctness/noEmptyCharacterClassInRegex: Rust has no such class
  [/[[a&&b~]x[^]/, String.raw`[\[a\&\&b\~]x[\s\S]`],
  [/(?<port>\p{L}+)\u{1F600}/u, String.raw`(?<port>\p{L}+)\u{1F600}`],
  [/[\w-.a-z]/, String.raw`[\w\-.a-z]`],
  [/up/y, "^(?:up)"],
])("the log pattern %p", (value, rust) => {
  expect(pattern(value)).toBe(rust);
});

test("an escape that only Rust gives a meaning is literal", () => {
  const source = String.raw`\<\A\z\pL`;
  expect(pattern(new RegExp(source))).toBe("<AzpL");
});

test.each([[/(a)\1/], [/(?<!a)b/], [/a(?!b)/], [/a/v], ["a\nb"], [""], [5]])(
  "the log pattern %p is refused",
  (value) => {
    expect(() => pattern(value)).toThrow("the pattern");
  },
);

test("a literal pattern matches itself and nothing else", () => {
  const { pick, some } = seeded(1);
  const characters = [..."a\\.+*?()|[]{}^$#&-~ é1,"];
  const text = () => `x${some(6, () => pick(characters)).join("")}`;
  for (let round = 0; round < 1000; round++) {
    const [literal, other] = [text(), text()];
    const regex = new RegExp(pattern(literal));
    expect([regex.test(literal), regex.test(other)]).toEqual([true, other.includes(literal)]);
  }
});

test("statements are split at the semicolons between them, and no others", () => {
  const { pick, some } = seeded(2);
  const pieces = [
    ...[
      "'a;''b'",
      String.raw`'\'`,
      String.raw`E'\';'`,
      '"x;""y"',
      "$$;'$$",
      "$a$ $$; $b$ $a$",
      "$1",
      "a$b$",
      "é",
    ],
    ...["(a; (b))", "/* ; /* ' */ ; */", "-- ;'\n", "begin", "case", "end", "1-1", "2/2", "date'\\'"],
  ];
  const gaps = ["", " ", "\n", ";", "-- a;\n", "/* ; */"];
  const routine = "CREATE OR REPLACE FUNCTION f() BEGIN ATOMIC select CASE when a then 1 END; select 2; END";
  for (let round = 0; round < 1000; round++) {
    const statements = some(4, () => pick([routine, `select ${some(5, () => pick(pieces)).join(" ")}`]));
    const script = statements.map((statement) => pick(gaps) + statement).join(";");
    const found = splitStatements(script);
    expect(found.map(({ text }) => text)).toEqual(statements);
    for (const { text, offset } of found) expect(script.startsWith(text, offset)).toBe(true);
  }
});

test("very long literals stay whole", () => {
  const long = "a;b\\\\".repeat(2_000_000);
  const script = `select '${long}'; select E'${long}'; select $x$${long}$x$; select 1`;
  expect(splitStatements(script).map(({ text }) => text.length - long.length)).toEqual([
    9,
    10,
    13,
    8 - long.length,
  ]);
});

test("a name is suggested only when it is close", () => {
  const names = ["env", "ports", "readyCheck"];
  const words = ["evn", "PORTS", "environment", "ready", "ready_check", "image", "x"];
  expect(words.map((word) => closest(word, names))).toEqual([
    "env",
    "ports",
    "env",
    "readyCheck",
    "readyCheck",
    undefined,
    undefined,
  ]);
});

test("YAML for Kubernetes is split into documents, each as it was written", () => {
  const read = (text) => readManifests(Input.argument("apply", text));
  const object = (name) => `apiVersion: v1\r\nkind: A\r\nmetadata: { name: ${name} }\r\nmode: 0644\r\n`;
  const manifests = read(`\uFEFF${object("a")}---\n# Nothing.\n---\n${object("b")}`);
  expect(manifests.map(({ text }) => text)).toEqual([object("a"), `---\n${object("b")}`]);
  expect(() => read(`${object("a")}---\n${object("b")}]\nmore: 1`)).toThrow("is not YAML in document 2");
});
