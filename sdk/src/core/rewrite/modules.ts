/** Rewrites the project's modules as they load, so that a wrapped value acts as the plain one would. */

import { resolve } from "node:path";
import { attempt } from "../objects";
import { unwatched } from "../reads/journal";
import { noteInsertions } from "../source/columns";
import { isUserFile, locate, projectPath } from "../source/frames";
import { SuiteError } from "../source/problem";
import { AS_DATA } from "./helpers";
import { noteSites } from "./loaded";
import type { Dialect } from "./plan";
import type { Rewrite } from "./types";

const SCRIPT = /^(?!.*\/node_modules\/)(.*\.[cm]?([jt])s(x?))(\?.*)?$/s;

/**
 * Discovery rewrites every module that the suite imports, and the runner hands the results on. So a
 * harness, whose memory is in every snapshot, seldom needs the parser. crates/runner/src/suite/harness.rs
 * fills this folder.
 */
const HANDED_ON = resolve(import.meta.dir, "../../rewrites");

let output: string | undefined;

export function saveRewritesIn(folder: string): void {
  unwatched.mkdirSync(folder, { recursive: true });
  output = folder;
}

export function rewriteModules(build: Bun.PluginBuilder): void {
  build.onLoad({ filter: SCRIPT }, ({ path }) => {
    const [, file = "", language, jsx, query] = SCRIPT.exec(path) ?? [];
    if (!isUserFile(file) || query === AS_DATA || query === "?raw") return undefined;
    const loader = language === "j" ? "jsx" : jsx ? "tsx" : "ts";
    const source = new TextDecoder().decode(unwatched.readFileSync(file));
    try {
      return { loader, contents: rewrite(source, loader, path) };
    } catch (error) {
      // Bun's own report of a syntax error is the better one.
      if (!attempt(() => new Bun.Transpiler({ loader }).scan(source))) return undefined;
      const { message, loc } = error as Error & { loc?: { line: number; column: number } };
      throw new SuiteError(
        `${projectPath(file)} can't be prepared for wrapped values: ${message}`,
        "write that part in standard JavaScript or TypeScript",
        loc ? locate(file, loc.line, loc.column + 1) : null,
      );
    }
  });
}

/** Code that is in no file has no `path`. */
export function rewrite(source: string, dialect: Dialect, path: string | null): string {
  const key = Bun.SHA256.hash(`${dialect}\0${path}\0${source}`, "hex").slice(0, 20);
  const handedOn = attempt(() => JSON.parse(unwatched.readFileSync(`${HANDED_ON}/${key}`, "utf8")));
  const plan: Rewrite =
    handedOn ?? (require("./plan") as typeof import("./plan")).planRewrite(source, dialect, key);
  if (output !== undefined) unwatched.writeFileSync(`${output}/${key}`, JSON.stringify(plan));
  if (path !== null) noteInsertions(path, source, plan.insertions);
  noteSites(key, path, plan);
  let [text, done] = ["", 0];
  for (const [offset, inserted] of plan.insertions) {
    text += source.slice(done, offset) + inserted;
    done = offset;
  }
  return text + source.slice(done);
}
