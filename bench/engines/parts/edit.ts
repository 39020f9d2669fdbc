/** From an edit of the deepest leaf to its result. */

import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type Bench, OUT, type Prepare } from "../bench";
import { commandLine, prime, type RunRecord, refusal, runTests, type TestRecord } from "../forkspec";
import { COLD, redmineProject } from "../project";

const LEAF = "reopens the bug";
const filter = `^${LEAF}$`;
const PATIENCE_MS = 600_000;

/** Changes the note that the leaf types and then looks for, and gives the new one. */
function editLeaf(project: string): string {
  const file = join(project, "forkspec/tests/reopen.ts");
  const note = `It stuck again, ${crypto.randomUUID()}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/const note = ".*"/, `const note = "${note}"`));
  return note;
}

function typed(tests: readonly TestRecord[], note: string): boolean {
  const leaf = tests.find(({ name }) => name === LEAF);
  return leaf?.status === "passed" && JSON.stringify(leaf.events).includes(note);
}

/** One `--watch` for all rounds. It is idle while the others are timed. */
class Watch {
  readonly stem = join(OUT, "logs/edit-watch");
  readonly #child: Bun.Subprocess<"ignore", "pipe">;
  readonly #output: AsyncIterator<Uint8Array>;
  #unread = "";

  constructor(bench: Bench, project: string) {
    const command = commandLine(bench, {
      project,
      filter,
      flags: ["--watch", "--json", `${this.stem}.json`],
    });
    writeFileSync(`${this.stem}.log`, "");
    this.#child = Bun.spawn(command, { stdout: "pipe", stderr: Bun.file(`${this.stem}-errors.log`) });
    this.#output = this.#child.stdout[Symbol.asyncIterator]();
    process.once("exit", () => this.#child.kill("SIGINT"));
  }

  /** Waits for the leaf's line in the output. */
  async result(): Promise<void> {
    const timer = setTimeout(() => this.#child.kill("SIGINT"), PATIENCE_MS);
    try {
      for (this.#unread = ""; !new RegExp(`^PASS .* ${LEAF}`, "m").test(this.#unread); ) {
        const { done, value } = await this.#output.next();
        if (done) throw refusal(this.stem, "--watch gave no result");
        appendFileSync(`${this.stem}.log`, value);
        this.#unread += stripVTControlCharacters(Buffer.from(value).toString());
        if (/^(FAIL|FLAKY) /m.test(this.#unread)) throw refusal(this.stem, "a test failed under --watch");
      }
    } finally {
      clearTimeout(timer);
    }
  }

  /** Waits for the run to end, and for its record to show that the edited leaf is the one that ran. */
  async recorded(note: string): Promise<void> {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await Bun.sleep(100)) {
      const record: RunRecord | null = await Bun.file(`${this.stem}.json`)
        .json()
        .catch(() => null);
      if (record && typed(record.tests, note)) return;
    }
    throw refusal(this.stem, "--watch did not run the edited test");
  }

  async end(): Promise<void> {
    this.#child.kill("SIGINT");
    await this.#child.exited;
  }
}

export const edit: Prepare = async (bench) => {
  const [project, watched] = [redmineProject("redmine"), redmineProject("redmine-watched")];
  await prime(bench, { project, filter, reuse: true });
  const first = editLeaf(watched);
  const watch = new Watch(bench, watched);
  await watch.result();
  await watch.recorded(first);

  return {
    contenders: {
      async watch() {
        const note = editLeaf(watched);
        const start = performance.now();
        await watch.result();
        const ms = performance.now() - start;
        await watch.recorded(note);
        // Its teardown must not slow the next contender.
        await Bun.sleep(1000);
        return { "`--watch`, from save to result": ms };
      },

      async reuse(stem) {
        const note = editLeaf(project);
        const { wallMs, tests } = await runTests(bench, { project, filter, reuse: true }, stem);
        if (!typed(tests, note)) throw refusal(stem, "the edited test did not run");
        return {
          "`--filter --reuse`": wallMs,
          "The leaf's own time": tests.at(-1)?.durationMs ?? Number.NaN,
        };
      },

      async replay(stem) {
        const { wallMs } = await runTests(bench, { project, filter, engine: "replay", flags: COLD }, stem);
        return { "`--engine replay --filter`": wallMs };
      },
    },
    end: () => watch.end(),
  };
};
