/** Radicale, a CalDAV and CardDAV server from PyPI, and the changes that are made to it. */

import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Problem } from "../engines/problem";
import {
  addition,
  anywhereInCode,
  BODY,
  deletions,
  type Files,
  inCode,
  insertions,
  inText,
  type Kind,
  OUTSIDE,
  readFiles,
  renames,
  TEMPLATE,
} from "./changes";
import type { Subject } from "./subject";

const RELEASE = "radicale==3.9.3";
const SHA256 = "968c262fd82036da33667488e30aeb861dd80505429b40d10b384f07273aadc5";

function python(...args: string[]): void {
  if (spawnSync("python3", args, { stdio: ["ignore", 2, 2] }).status !== 0) {
    throw new Problem(`${RELEASE} could not be fetched`, "check that python3 has pip, and reaches PyPI");
  }
}

function assemble(into: string): void {
  cpSync(join(import.meta.dir, "radicale"), into, { recursive: true });
  const downloads = mkdtempSync(join(tmpdir(), "forkspec-radicale-"));
  try {
    const pin = join(downloads, "requirements.txt");
    writeFileSync(pin, `${RELEASE} --hash=sha256:${SHA256}\n`);
    python(
      "-m",
      "pip",
      "download",
      "--quiet",
      "--no-deps",
      "--only-binary=:all:",
      "-r",
      pin,
      "-d",
      downloads,
    );
    for (const wheel of readdirSync(downloads).filter((name) => name.endsWith(".whl"))) {
      python("-m", "zipfile", "--extract", join(downloads, wheel), into);
    }
  } finally {
    rmSync(downloads, { recursive: true });
  }
  // Its own unit tests are no part of the server.
  rmSync(join(into, "radicale/tests"), { recursive: true, force: true });
}

function kinds(project: string): Kind[] {
  const read = (...globs: string[]): Files => readFiles(project, ...globs);
  const code = read("radicale/**/*.py");
  const { bodies, constants } = inCode(code);
  // Radicale answers a method by finding a function of that name.
  const methods = insertions(code, /^ {4}def do_[A-Z]+\(/gm, () => [
    "    def do_PATCH(self, *args):\n        return httputils.NOT_ALLOWED\n\n",
  ]);
  return [
    { name: BODY, weight: 20, places: bodies },
    { name: "constant", weight: 2, places: constants },
    { name: "added route", weight: 1, places: methods },
    { name: TEMPLATE, weight: 1, places: inText(read("config", "users"), /(?<== |:)\w+$/gm) },
    { name: "Dockerfile", weight: 1, places: inText(read("Dockerfile"), /(?<=^ENV .*)\w+$/gm) },
    { name: "added file", weight: 1, places: [[addition("radicale/added.py", "VERSION = 1\n")]] },
    { name: "deleted file", weight: 1, places: deletions(code) },
    { name: "renamed file", weight: 1, places: renames(code) },
    { name: "test helper", weight: 1, places: anywhereInCode(read("forkspec/helpers/*")) },
    { name: OUTSIDE, weight: 1, places: inText(read("README.md")) },
  ];
}

export const radicale: Subject = {
  name: "radicale",
  changes: 30,
  contexts: ["."],
  targets: { selection: [{ kind: BODY, most: 0.25 }] },
  assemble,
  kinds,
};
