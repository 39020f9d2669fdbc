/** The right verdict on each test of the suite, and what a run said instead. */

import { type Ending, recordOf } from "./command";
import { type Finding, found, unless } from "./finding";

const MARKS: Record<string, string> = { PASS: "passed", FAIL: "failed", FLAKY: "flaky", BLOCKED: "blocked" };

function rightStatus(name: string, answer: string): string {
  if (name === "answer") return answer === "right" ? "passed" : "failed";
  if (name === "blocked") return "blocked";
  return name.startsWith("good ") ? "passed" : "failed";
}

/** A killed run leaves no record, but has printed verdicts. */
function printed(output: string): { name: string; status: string }[] {
  const lines = output.matchAll(/^(PASS|FAIL|FLAKY) +[\d.]+ m?s {2}(\S+(?: \S+)*)/gm);
  return [...lines].map(([, mark = "", name = ""]) => ({ name, status: MARKS[mark] ?? mark }));
}

/** `answer` is what the project's file of that name held. */
export function wrongVerdicts(ending: Ending, answer: string): Finding[] {
  if (ending.args[0] !== "test") return [];
  const [record, lines] = [recordOf(ending), printed(ending.output)];
  const tests = record?.tests.filter((test) => test.selected || test.status === "unaffected") ?? [];
  const isComplete = ending.code === 0 || ending.code === 1;
  const wrong = [...tests, ...lines].flatMap(({ name, status }) => {
    const right = rightStatus(name, answer);
    const isRight =
      status === right ||
      (status === "unaffected" && right === "passed") ||
      (status === "skipped" && !isComplete);
    return isRight ? [] : [`"${name}" is ${status}, and should be ${right}`];
  });
  const findings = [
    ...found("wrong verdict", [...new Set(wrong)]),
    ...unless(record !== undefined || ending.json === "", "damaged run record", "--json is cut short"),
  ];
  if (!isComplete) return findings;
  const code = tests.some(({ name }) => rightStatus(name, answer) === "failed") ? 1 : 0;
  return [
    ...findings,
    ...unless(
      lines.length > 0 && tests.length > 0,
      "wrong verdict",
      `exit code ${ending.code}, and no result`,
    ),
    ...unless(ending.code === code, "wrong verdict", `exit code ${ending.code}, and should be ${code}`),
  ];
}
