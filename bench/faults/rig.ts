/** Runs commands, and makes every check after each fault. */

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUT } from "../engines/bench";
import { Problem } from "../engines/problem";
import { Command, type Ending, type Request, recordOf } from "./command";
import { answer, damage } from "./damage";
import { type Finding, found, unless } from "./finding";
import { Ground, textOf } from "./ground";
import type { Options } from "./options";
import { Strays } from "./strays";
import { wrongVerdicts } from "./verdicts";

export const FOLDER = join(OUT, "faults");
const LOGS = join(FOLDER, "logs");
const SAMPLE_MS = 200;

/** Brings about its faults, and says in a sentence or two what it did. */
export type Part = (rig: Rig, options: Options) => Promise<string>;

export function endsWith({ code }: Ending, ...codes: Ending["code"][]): Finding[] {
  return unless(codes.includes(code), "wrong ending", `it ended with ${code}, not ${codes.join(" or ")}`);
}

export function says({ output }: Ending, words: string): Finding[] {
  return unless(output.includes(words), "wrong ending", `it did not say "${words}"`);
}

/** For the run after a fault, which must need neither a warning nor the replay engine. */
export function flawsOfNext(ending: Ending): Finding[] {
  const record = recordOf(ending);
  return found("failed next run", [
    ...(ending.code === 0 ? [] : [`it ended with ${ending.code}`]),
    ...(record?.engine === "criu" ? [] : ["it did not fork"]),
    ...(record?.warnings.map(({ message }) => message) ?? []),
    ...(record?.notes.filter((note) => note.includes("damaged")) ?? []),
  ]);
}

export class Rig {
  readonly ground: Ground;
  readonly strays: Strays;
  readonly findings: Finding[] = [];
  /** Records the cassette anew, from a server on loopback. */
  readonly recording: Request;
  private commands = 0;
  private edits = 0;

  constructor(private readonly binary: string) {
    rmSync(LOGS, { recursive: true, force: true });
    mkdirSync(LOGS, { recursive: true });
    this.ground = new Ground();
    this.strays = new Strays(this.ground);
    let takes = 0;
    const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => Response.json(answer(++takes)) });
    server.unref();
    const snippet = '(await ctx.fetch("http://rates.example/rate")).status';
    this.recording = { args: ["eval", "--upstream", `rates.example=${server.url.origin}`, snippet] };
  }

  get answer(): string {
    return textOf(join(this.ground.project, "answer"));
  }

  /** Turns the verdict on the test "answer" around. */
  flipAnswer(): void {
    writeFileSync(join(this.ground.project, "answer"), this.answer === "right" ? "wrong" : "right");
  }

  /** Outdates the service's image. */
  editImage(): void {
    writeFileSync(join(this.ground.project, "version"), String(++this.edits));
  }

  /** Builds the image, and makes the cassette and the index. */
  async prepare(): Promise<void> {
    this.flipAnswer();
    this.editImage();
    this.report("the first recording", endsWith(await this.run(this.recording), 0));
    await this.whole("the first run");
    if (this.findings.length > 0) throw new Problem("forkspec fails without a fault", `see ${LOGS}`);
  }

  start(request: Request): Command {
    const command = new Command(this.binary, this.ground, request, join(LOGS, String(++this.commands)));
    const sampler = setInterval(() => this.sample(), SAMPLE_MS);
    command.ended.finally(() => clearInterval(sampler));
    return command;
  }

  run(request: Request): Promise<Ending> {
    return this.start(request).ended;
  }

  sample(): void {
    this.strays.namespaces.note(this.ground.processes());
  }

  report(fault: string, findings: readonly Finding[]): void {
    const log = join(LOGS, `${this.commands}.log`);
    for (const { kind, what } of findings) console.error(`x ${fault}: ${kind}: ${what}\n  see ${log}`);
    this.findings.push(...findings);
  }

  async inspect(fault: string, ending: Ending, swept = true): Promise<void> {
    const left = [...(await this.strays.find(swept)), ...damage(this.ground.project)];
    this.report(fault, [...wrongVerdicts(ending, this.answer), ...left]);
  }

  /** Inspects what a fault left. Then the tests that are known to pass must pass, and leave nothing. */
  async recover(fault: string, ending: Ending, swept = true): Promise<void> {
    console.error(`${fault}: ended with ${ending.code}`);
    await this.inspect(fault, ending, swept);
    const next = await this.run({ args: ["test", "--filter", "^good"] });
    this.report(`after ${fault}`, flawsOfNext(next));
    await this.inspect(`after ${fault}`, next);
  }

  /** A run that trusts the index, and has to find the failures all the same. */
  async whole(name: string): Promise<void> {
    const ending = await this.run({ args: ["test", "--affected"] });
    this.report(name, endsWith(ending, 1));
    this.report(name, unless(!ending.output.includes("is damaged"), "damaged index", "forkspec says so"));
    await this.inspect(name, ending);
  }
}
