/** `toHaveScreenshot` */

import { basename } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Locator, Page, PageScreenshotOptions } from "playwright-core";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { TestFiles } from "../../core/timeline/attachments";
import { onceCounted } from "../../core/timeline/effects";
import { errorMessage } from "../../core/timeline/entry";
import { NO_ANSWER, unlessStuck } from "../browser/ask";
import type { BrowserEntry } from "../browser/op";
import { asFractions, type Picture, pngSize, takePicture } from "../browser/pictures";
import { internals, type Mismatch } from "../browser/playwright";
import type { Target } from "../browser/target";
import {
  explainProblem,
  findTarget,
  NOT_FOUND,
  runCheck,
  type Subject,
  type Verdict,
} from "../browser/verdict";
import { accept, type Golden, openGolden, refuseMissing, UPDATE_HELP } from "./files";
import { readScreenshotOptions } from "./screenshot-options";

const NAME = "toHaveScreenshot";
/** Before the second picture, the third and so on. The last is repeated. */
const PAUSES_MS = [100, 250, 500, 1000];
/** What the second picture gets, even if the first has used up the time. */
const LEAST_MS = 2000;

type Compare = (actual: Buffer, expected: Buffer) => Mismatch | null;

type Sighting =
  | { type: "wanted" }
  | { type: "steady"; picture: Picture }
  | { type: "restless"; picture: Picture; previous: Buffer }
  | { type: "problem"; message: string };

export function haveScreenshot(subject: Subject, given: unknown[]): Promise<void> {
  const target = findTarget(NAME, subject, ["Page", "Locator"]);
  const [first, second] = given.map(unwrapDeep);
  const isNamed =
    given.length > 1 || (first !== undefined && (typeof first !== "object" || Array.isArray(first)));
  const options = Input.argument(`the options of ${NAME}`, (isNamed ? second : first) ?? {});
  const { tolerance, forPlaywright } = readScreenshotOptions(options, target.type === "Page");
  const name = isNamed ? Input.argument(`the name of ${NAME}`, first) : options.get("name");
  const golden = openGolden(NAME, name, [".png"]);
  const { negated } = subject;
  const { path } = golden;
  const replace = negated ? "never" : golden.replace;
  const compare: Compare = (a, b) => internals().utils.getComparator("image/png")(a, b, tolerance);

  const judge = async (timeout: number, entry: BrowserEntry): Promise<Verdict> => {
    const expected = readable(golden, replace === "never");
    if (negated && !expected) refuseMissing(`${path} is missing`, true);
    const isWanted = (png: Buffer): boolean =>
      expected !== undefined && replace !== "always" && (compare(png, expected) === null) !== negated;
    const watching = watch(target, forPlaywright(), timeout, isWanted, negated ? undefined : compare);
    const seen = (await unlessStuck(target, timeout, watching)) ?? { type: "problem", message: NO_ANSWER };
    const row = { expected: path, actual: null };
    const claim = `look like ${path}`;
    const fail = (finding: string, help?: string): Verdict => ({ ...row, failure: { claim, finding, help } });
    if (seen.type === "wanted") return row;
    if (seen.type === "problem")
      return {
        ...row,
        failure: { claim, finding: seen.message, ...explainProblem(target, seen.message, timeout) },
      };

    const { picture } = seen;
    if (negated) {
      show(path, picture, { expected });
      return fail(`after ${timeout} ms it still did`);
    }
    if (seen.type === "restless") {
      const { previous } = seen;
      show(path, picture, { previous, diff: compare(picture.bytes, previous)?.diff?.() });
      return fail(
        `after ${timeout} ms it was still changing`,
        "help: cover what moves with { mask: [locator] }",
      );
    }
    if (expected?.equals(picture.bytes)) return row;
    const mismatch = expected && compare(picture.bytes, expected);
    show(path, picture, { expected, diff: mismatch?.diff?.() });
    if (replace !== "never") {
      const shown = asFractions(picture.texts, picture.bytes);
      accept(path, { type: "picture", base64: picture.bytes.toBase64(), shown }, entry.frames);
      return { ...row, actual: "accepted as the new one" };
    }
    if (!expected) refuseMissing(`${path} is missing`, false);
    const help = `help: if the change is right, accept it with ${UPDATE_HELP}`;
    return fail(describe(picture.bytes, expected, mismatch), help);
  };
  return runCheck({ name: NAME, subject, target, args: [path], options, judge });
}

/** A damaged file counts as missing where it may be replaced. */
function readable({ path, content }: Golden, isNeeded: boolean): Buffer | undefined {
  const hasEnd = content?.subarray(-8, -4).toString("latin1") === "IEND";
  if (!content || (hasEnd && pngSize(content))) return content;
  if (!isNeeded) return undefined;
  const isPointer = content.toString("latin1", 0, 40).includes("git-lfs");
  const help = isPointer
    ? "it is a pointer of Git LFS: run git lfs pull"
    : `write it again with ${UPDATE_HELP}`;
  throw new SuiteError(`${path} is not a whole PNG`, help, null);
}

/** Takes pictures until one is wanted, or by `compare` is like the one before, or time is up. */
async function watch(
  target: Target,
  options: PageScreenshotOptions,
  timeout: number,
  isWanted: (png: Buffer) => boolean,
  compare: Compare | undefined,
): Promise<Sighting> {
  const deadline = timeout === 0 ? Number.POSITIVE_INFINITY : performance.now() + timeout;
  const subject = target.raw() as unknown as Page | Locator;
  let previous: Buffer | undefined;
  for (let round = 0; ; round++) {
    const left = Math.ceil(deadline - performance.now());
    const limited = { ...options, timeout: timeout === 0 ? 0 : Math.max(left, LEAST_MS) };
    let taken: Picture | Buffer;
    try {
      // Most checks pass at the first look, which is spared the reading of the page's texts.
      taken = previous ? await takePicture(target, limited) : await subject.screenshot(limited);
    } catch (error) {
      const message = stripVTControlCharacters(errorMessage(error));
      const isFinal = /strict mode violation|has been closed|crashed|Clipped area/.test(message);
      if (isFinal || performance.now() >= deadline)
        return { type: "problem", message: await reword(subject, message) };
      // A navigation cuts a picture short.
      await Bun.sleep(PAUSES_MS[0] ?? 0);
      continue;
    }
    const bytes = Buffer.isBuffer(taken) ? taken : taken.bytes;
    if (isWanted(bytes)) return { type: "wanted" };
    if (previous && !Buffer.isBuffer(taken)) {
      if (compare?.(bytes, previous) === null) return { type: "steady", picture: taken };
      if (performance.now() >= deadline) return { type: "restless", picture: taken, previous };
    }
    previous = bytes;
    await Bun.sleep(Math.max(0, Math.min(PAUSES_MS[Math.min(round, PAUSES_MS.length - 1)] ?? 0, left)));
  }
}

async function reword(subject: Page | Locator, message: string): Promise<string> {
  const reason = message.split(/\n+Call log:/)[0]?.replace(/^[\w$.]+: (Error: )?/, "") ?? message;
  if (!("count" in subject) || !reason.startsWith("Timeout")) return reason;
  if ((await subject.count().catch(() => 1)) === 0) return NOT_FOUND;
  return "it was hidden, or kept moving, until the time was up";
}

function describe(actual: Buffer, expected: Buffer, mismatch: Mismatch | null | undefined): string {
  const [own, wanted] = [actual, expected].map((png) => pngSize(png)?.join(" × "));
  if (own !== wanted) return `it is ${own} pixels instead of ${wanted}`;
  const count = /\d+(?= pixels)/.exec(mismatch?.errorMessage ?? "")?.[0];
  return count === "1" ? "1 pixel differs" : `${count} pixels differ`;
}

/** Attaches them for the timeline. All are painted over where the actual one has a secret. */
function show(path: string, actual: Picture, others: Record<string, Buffer | undefined>): void {
  const files = TestFiles.current;
  onceCounted(() => {
    const free = files?.freeName("comparison", `${basename(path, ".png")}-actual.png`, "-actual.png") ?? "";
    for (const [side, png] of Object.entries({ ...others, actual: actual.bytes })) {
      if (png)
        files?.add(
          "comparison",
          free.replace(/actual\.png$/, `${side}.png`),
          png,
          asFractions(actual.texts, png),
        );
    }
  });
}
