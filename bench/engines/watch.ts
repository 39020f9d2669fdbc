/** One `forkspec test --watch` for all rounds. It is idle while the other contenders are timed. */

import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Bench } from "./bench";
import { commandLine, type RunRecord, refusal, type TestRecord, variables } from "./forkspec";

const PATIENCE_MS = 600_000;
const EXACT = /^(PASS|FAIL|FLAKY) /;
const PROVISIONAL = /^PROVISIONAL /;
const PASSED = /^(PASS|PROVISIONAL +passed) /;
const IDLE = "Watching for changes";

/** The test passed, and the text is in something that it did or saw. */
export function passedWith(tests: readonly TestRecord[], name: string, text: string): boolean {
  const test = tests.find((test) => test.name === name);
  return test?.status === "passed" && JSON.stringify(test.events).includes(text);
}

/** A line about the test, and how long it was waited for. */
export interface Answer {
  passed: boolean;
  ms: number;
}

async function* lines(output: ReadableStream<Uint8Array>, log: string): AsyncGenerator<string> {
  let unread = "";
  for await (const chunk of output) {
    appendFileSync(log, chunk);
    const whole = (unread + Buffer.from(chunk)).split("\n");
    unread = whole.pop() ?? "";
    yield* whole.map((line) => stripVTControlCharacters(line));
  }
}

export class Watch {
  readonly stem: string;
  readonly #test: string;
  readonly #child: Bun.Subprocess<"ignore", "pipe">;
  readonly #lines: AsyncIterator<string>;

  /** Only `test` is selected. */
  constructor(bench: Bench, part: string, project: string, test: string, more: readonly string[] = []) {
    this.stem = join(bench.out, "logs", `${part}-watch`);
    this.#test = test;
    const flags = ["--watch", "--json", `${this.stem}.json`, ...more];
    for (const end of [".log", ".json", "-errors.log"]) writeFileSync(this.stem + end, "");
    this.#child = Bun.spawn(commandLine(bench, { project, filter: `^${test}$`, flags }), {
      stdout: "pipe",
      stderr: Bun.file(`${this.stem}-errors.log`),
      env: variables(bench),
    });
    this.#lines = lines(this.#child.stdout, `${this.stem}.log`);
    process.once("exit", () => this.#child.kill("SIGINT"));
  }

  /** Waits for a round to end. Where no provisional answer comes, the first is the exact one. */
  async round(): Promise<{ first: Answer; exact: Answer; tests: TestRecord[] }> {
    const start = performance.now();
    const timer = setTimeout(() => this.#child.kill("SIGINT"), PATIENCE_MS);
    let first: Answer | undefined;
    let exact: Answer | undefined;
    try {
      for (let line = ""; !line.startsWith(IDLE); ) {
        const next = await this.#lines.next();
        if (next.done) throw refusal(this.stem, "--watch ended");
        line = next.value;
        if (!line.includes(this.#test) || !(EXACT.test(line) || PROVISIONAL.test(line))) continue;
        const answer = { passed: PASSED.test(line), ms: performance.now() - start };
        first ??= answer;
        if (EXACT.test(line)) exact ??= answer;
      }
    } finally {
      clearTimeout(timer);
    }
    if (!first || !exact) throw refusal(this.stem, `--watch gave no result for "${this.#test}"`);
    // What it does between rounds must not slow whatever is timed next.
    await Bun.sleep(1000);
    const { tests }: RunRecord = await Bun.file(`${this.stem}.json`).json();
    return { first, exact, tests };
  }

  /** Times a round in which the test passes, and whose record shows that it met the edit's `mark`. */
  async pass(mark: string): Promise<{ firstMs: number; exactMs: number }> {
    const { first, exact, tests } = await this.round();
    if (!first.passed || !exact.passed) throw refusal(this.stem, "the test failed under --watch");
    if (!passedWith(tests, this.#test, mark)) throw refusal(this.stem, "--watch did not run what was edited");
    return { firstMs: first.ms, exactMs: exact.ms };
  }

  async end(): Promise<void> {
    this.#child.kill("SIGINT");
    await this.#child.exited;
  }
}
