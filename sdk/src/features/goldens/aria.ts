/** `toMatchAriaSnapshot` */

import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { MASK, type Passwords } from "../../core/timeline/passwords";
import { shorten } from "../../core/timeline/payload";
import { within } from "../../core/waiting";
import { ask } from "../browser/ask";
import { type BrowserEntry, recordValue } from "../browser/op";
import type { Target } from "../browser/target";
import { explainProblem, findTarget, runCheck, type Subject, type Verdict } from "../browser/verdict";
import { accept, openGolden, refuseMissing, replacingInline, UPDATE_HELP } from "./files";
import { findInline } from "./inline";

const NAME = "toMatchAriaSnapshot";
/** Playwright gives the page's tree only after a mismatch. */
const MATCHES_NOTHING = `- none "no page has this"`;
/** Characters of each side of a diff. */
const DIFF_LIMIT = 256 * 1024;
const READING_MS = 2000;

interface Received {
  raw: string;
  /** The same, with patterns in the place of numbers and ids. */
  regex: string;
}

export function matchAriaSnapshot(subject: Subject, given: unknown[]): Promise<void> {
  const target = findTarget(NAME, subject, ["Locator", "Page"]);
  const [first, second] = given.map(unwrapDeep);
  if (given.length > 0 && typeof first !== "string" && (typeof first !== "object" || first === null))
    Input.argument(`the argument of ${NAME}`, first).expected("a string, or options");
  const inline = typeof first === "string" ? first : undefined;
  const options = Input.argument(`the options of ${NAME}`, (inline === undefined ? first : second) ?? {});
  options.fields(inline === undefined ? ["name", "timeout"] : ["timeout"]);
  const file =
    inline === undefined ? openGolden(NAME, options.get("name"), [".aria.yml", ".yml", ".yaml"]) : null;
  const template = dedent(inline ?? new TextDecoder().decode(file?.content));
  const { negated } = subject;
  const replace = negated ? "never" : (file?.replace ?? replacingInline(template === ""));
  const { passwords } = target.session;

  const judge = async (timeout: number, entry: BrowserEntry): Promise<Verdict> => {
    // An empty tree would match every page.
    if (template === "" && replace === "never")
      refuseMissing(
        file ? `${file.path} is ${file.content ? "empty" : "missing"}` : "the string is empty",
        negated,
      );
    const expectedValue = replace === "always" || template === "" ? MATCHES_NOTHING : template;
    const answer = await ask(target, { expression: "to.match.aria", expectedValue }, negated, timeout);
    const row = { expected: file?.path ?? shorten(passwords.hideInTree(template)), actual: null };
    if (answer.matches !== negated) return row;

    const claim = `match ${file?.path ?? "the accessibility tree"}`;
    const received = answer.received?.value as Received | undefined;
    const problem = explainProblem(target, answer.errorMessage, timeout);
    if (problem || !received)
      return { ...row, failure: { claim, finding: `the page gave no answer in ${timeout} ms`, ...problem } };
    await notePasswordFields(target);
    const plain = passwords.hideInTree(received.raw);
    entry.detail.value = recordValue(target, plain);
    if (replace === "never") {
      const expected = shorten(passwords.hideInTree(template), DIFF_LIMIT);
      const diff = {
        expected,
        actual: shorten(forDiff(plain, withoutPasswords(received, passwords), template), DIFF_LIMIT),
      };
      const help = `help: if the change is right, accept it with ${UPDATE_HELP}`;
      const finding = `after ${timeout} ms it ${negated ? "still did" : "did not"}`;
      return { ...row, failure: negated ? { claim, finding } : { claim, finding, diff, help } };
    }

    if (plain.trim() === "")
      throw new SuiteError(
        "its accessibility tree is empty, and would match any other",
        "use toBeEmpty",
        null,
      );
    const [path, place] = file ? [file.path, null] : findInline(entry.frames[0], inline ?? "");
    const tree = { yaml: withoutPasswords(received, passwords), plain: plain.replaceAll(`: ${MASK}`, "") };
    accept(path, { type: "tree", ...tree, inline: place }, entry.frames);
    return { ...row, actual: "accepted as the new one" };
  };
  return runCheck({ name: NAME, subject, target, args: file ? [file.path] : [], options, judge });
}

/** Playwright's tree has what was typed into a password field. */
function withoutPasswords({ raw, regex }: Received, passwords: Passwords): string {
  const [plain, hidden] = [raw.split("\n"), passwords.hideInTree(raw).split("\n")];
  const choose = (line: string, at: number): string =>
    plain[at] === hidden[at] ? line : (hidden[at] ?? "").replace(`: ${MASK}`, ": /.+/");
  return regex.split("\n").map(choose).join("\n");
}

/** The page may have filled one in itself. */
async function notePasswordFields(target: Target): Promise<void> {
  const fields = target.tab()?.page.locator("input[type=password i]");
  const reading = fields?.evaluateAll((inputs) => inputs.map((input) => String(Reflect.get(input, "value"))));
  const values = reading && (await within(READING_MS, reading).catch(() => undefined));
  for (const value of values ?? []) target.session.passwords.add(value);
}

/** A line that the template has as a pattern is no difference. */
function forDiff(plain: string, withPatterns: string, template: string): string {
  const [patterns, wanted] = [withPatterns.split("\n"), new Set(template.split("\n"))];
  return plain
    .split("\n")
    .map((line, at) => (wanted.has(patterns[at] ?? "") ? patterns[at] : line))
    .join("\n");
}

function dedent(text: string): string {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== "");
  const indent = lines.reduce((least, line) => Math.min(least, line.search(/\S/)), Number.POSITIVE_INFINITY);
  return lines.map((line) => line.slice(indent)).join("\n");
}
