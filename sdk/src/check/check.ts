/** Puts a suite's type errors and misuses into one report. */

import { relative } from "node:path";
import type TS from "typescript";
import type { CheckFinding, CheckReport, Location, Problem } from "../core/wire";
import { AwaitChecker } from "./awaits";
import { ts } from "./compiler";
import { SuiteSources } from "./sources";
import { findSuspects } from "./suspects";
import { isSoundComparison } from "./wrappers";

const PROMISE_AS_CONDITION = 2801;
const NO_OVERLOAD = 2769;
const UNKNOWN_MODULE = 2307;
const UNTYPED_MODULE = 7016;

export function check(root: string, folder: string, scope: "all" | "misuse"): CheckReport {
  const sources = new SuiteSources(root, folder);
  const files = sources.userFiles();
  const suspects = files.flatMap(findSuspects);
  const findings: CheckFinding[] = [];
  const locate = (file: TS.SourceFile, position: number): Location => {
    const { line, character } = file.getLineAndCharacterOfPosition(position);
    const text = file.text.slice(position - character, file.getLineEndOfPosition(position)).slice(0, 500);
    return { file: relative(root, file.fileName), line: line + 1, column: character + 1, text };
  };

  if (scope === "all" || suspects.length > 0) {
    const program = scope === "all" ? sources.fullProgram() : sources.lightProgram(files);
    const awaits = new AwaitChecker(program.getTypeChecker());
    const unawaited = suspects.flatMap((suspect) => awaits.confirm(suspect) ?? []);
    for (const { node, message, help } of unawaited) {
      const location = locate(node.getSourceFile(), node.getStart());
      findings.push({ rule: "await", message, location, details: [], help });
    }

    const isExplained = ({ code, file, start = 0, length = 0 }: TS.Diagnostic): boolean =>
      code === PROMISE_AS_CONDITION &&
      unawaited.some(
        ({ node }) => node.getSourceFile() === file && node.getStart() < start + length && start < node.end,
      );
    // The app's own modules have settings and packages of their own, and so their own check.
    const typed = scope === "all" ? files.filter((file) => sources.isInSuite(file.fileName)) : [];
    const errors = typed.flatMap((file) => {
      const syntax = program.getSyntacticDiagnostics(file);
      return syntax.length > 0 ? syntax : program.getSemanticDiagnostics(file);
    });
    for (const error of scope === "all" ? [...sources.settingsErrors, ...errors] : []) {
      if (error.category !== ts.DiagnosticCategory.Error) continue;
      if (isExplained(error) || isSoundComparison(program.getTypeChecker(), error)) continue;
      const location = error.file ? locate(error.file, error.start ?? 0) : null;
      findings.push({ rule: "type", location, ...describe(error, folder) });
    }
  }
  return { findings: findings.sort(byPlace), files: files.length, read: [...sources.read].sort() };
}

function describe(error: TS.Diagnostic, folder: string): Omit<Problem, "location"> {
  const text = ts.flattenDiagnosticMessageText(error.messageText, "\n");
  const [first = "", ...rest] = text.replace(/import\("[^"]*"\)\./g, "").split("\n");
  const message = `${first} (TS${error.code})`;
  // An error that lists each overload of `expect` says less than one line of help.
  if (error.code === NO_OVERLOAD && isExpectArgument(error)) {
    const help = "give it the value without .unwrap(), or use expectRaw(message, value)";
    return {
      message: `expect takes a wrapped value, but this one is plain (TS${error.code})`,
      details: [],
      help,
    };
  }
  let help: string | null = null;
  if (error.code === UNKNOWN_MODULE) help = `correct the path, or list the package in ${folder}/package.json`;
  else if (error.code === UNTYPED_MODULE) help = `list the package's @types in ${folder}/package.json`;
  else if (/'Promise<(Wrapped|Carrier)/.test(first)) help = "put await before the op";
  else if (/^(Argument of type|Type|Operator .*) '(Carrier|Wrapped)/.test(first))
    help = "call .unwrap() to get the plain value";
  else if (/^(Argument of type|Type) 'Browser' .* 'Page'/.test(first))
    help = "call .unwrap() to get Playwright's own page";
  else if (/^Property .* on type 'Carrier/.test(first)) help = "call .unwrap() to get the plain value";
  return { message, details: rest.map((line) => line.slice(2)), help };
}

function isExpectArgument({ file, start }: TS.Diagnostic): boolean {
  return /\bexpect\(\s*$/.test(file?.text.slice(0, start).slice(-200) ?? "");
}

function byPlace({ location: a }: CheckFinding, { location: b }: CheckFinding): number {
  if (!a || !b) return Number(Boolean(a)) - Number(Boolean(b));
  return a.file === b.file ? a.line - b.line || a.column - b.column : a.file < b.file ? -1 : 1;
}
