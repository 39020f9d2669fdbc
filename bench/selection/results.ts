/** The results so far, one JSON line each, so that a benchmark can stop and go on. */

import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { BadInput } from "../engines/problem";
import type { Trial } from "./trial";

/** A full run with watching and coverage, and one with neither. */
export interface Round {
  coveredMs: number;
  plainMs: number;
}

/** What must be the same for two results to share a table. */
export interface Conditions {
  version: 2;
  seed: number;
  project: string;
  binary: string;
}

type Line = { trial: Trial } | { round: Round };

export class Results {
  readonly trials: Trial[] = [];
  readonly rounds: Round[] = [];

  /** Without a file, nothing is kept. */
  constructor(
    private readonly file: string | null,
    conditions: Conditions,
  ) {
    if (file === null) return;
    const text = existsSync(file) ? readFileSync(file, "utf8") : `${JSON.stringify(conditions)}\n`;
    // A kill can leave half a line at the end.
    const whole = text.slice(0, text.lastIndexOf("\n") + 1);
    const help = "start again with --fresh, or name another folder with --dir";
    const [first, ...lines] = whole
      .split("\n")
      .slice(0, -1)
      .map((line, index) => {
        try {
          return JSON.parse(line);
        } catch {
          throw new BadInput(`line ${index + 1} of ${file} is damaged`, help);
        }
      });
    for (const [name, value] of Object.entries(conditions)) {
      if (first?.[name] !== value) throw new BadInput(`${file} holds the results of another ${name}`, help);
    }
    for (const line of lines) this.hold(line);
    if (whole !== text || !existsSync(file)) writeFileSync(file, whole);
  }

  private hold(line: Line): void {
    if ("trial" in line) this.trials.push(line.trial);
    else this.rounds.push(line.round);
  }

  add(line: Line): void {
    if (this.file !== null) appendFileSync(this.file, `${JSON.stringify(line)}\n`);
    this.hold(line);
  }
}
