/** The run as a whole: its verdict, what stopped it, its warnings, failures and slowest tests. */

import type { JSX } from "preact";
import { Coverage } from "./coverage";
import { SourceLine } from "./failure";
import { useKeys } from "./hooks";
import { StatusIcon } from "./icon";
import { LINE, PAGE, scrollPane } from "./paging";
import type { Problem, Run, TestEntry } from "./record";
import { linkTo } from "./route";
import { countByStatus, hasRun } from "./tree";
import { count, duration, output, visible } from "./words";

const INTERRUPTED = 130;
const SLOWEST = 8;

/** A run that ended early never reads as passed. */
export function verdict(run: Run): { status: string; words: string } {
  const counts = new Map(countByStatus(run.tests));
  const failed = counts.get("failed");
  const passed = (counts.get("passed") ?? 0) + (counts.get("flaky") ?? 0);
  if (run.exitCode === INTERRUPTED) return { status: failed ? "failed" : "blocked", words: "Interrupted" };
  if (run.error) return { status: "failed", words: "The run could not be made" };
  if (failed) return { status: "failed", words: `${count(failed, "test")} failed` };
  if (run.exitCode) return { status: "failed", words: `Ended with exit code ${run.exitCode}` };
  if (!passed) return { status: "skipped", words: "No test ran" };
  return { status: "passed", words: `${count(passed, "test")} passed` };
}

export function Summary({ run, missing }: { run: Run; missing: string | null }): JSX.Element {
  useKeys({
    ArrowDown: () => scrollPane(LINE),
    ArrowUp: () => scrollPane(-LINE),
    " ": () => scrollPane(PAGE),
  });
  const { status, words } = verdict(run);
  const troubled = run.tests.filter((test) => test.status === "failed" || test.status === "flaky");
  const slowest = run.tests.filter(hasRun).sort((a, b) => (b.durationMs ?? 0) - (a.durationMs ?? 0));
  const facts = countByStatus(run.tests).map(([name, amount]) => `${amount.toLocaleString("en")} ${name}`);
  facts.push(duration(run.durationMs ?? 0), ...(run.engine ? [`${run.engine} engine`] : []));
  return (
    <main class="summary">
      <h1>
        <StatusIcon status={status} /> {words}
      </h1>
      <p class="facts">{facts.join(" · ")}</p>
      {run.notes?.map((note, index) => (
        <p key={index} class="note">
          {visible(note)}
        </p>
      ))}
      {missing !== null && (
        <p class="notice">The link names a test that is not in this run: {visible(missing)}</p>
      )}
      {run.error && <ProblemCard problem={run.error} tone="failure" />}
      {run.warnings?.map((warning, index) => (
        <ProblemCard key={index} problem={warning} tone="notice" />
      ))}
      <Tests title="Failures" tests={troubled} explains />
      <Tests title="Slowest" tests={slowest.slice(0, SLOWEST)} />
      <Coverage run={run} />
    </main>
  );
}

function ProblemCard({ problem, tone }: { problem: Problem; tone: string }): JSX.Element {
  return (
    <section class={tone}>
      <p class="message">{visible(problem.message)}</p>
      <SourceLine location={problem.location} />
      {problem.details.length > 0 && <pre>{output(problem.details.join("\n"))}</pre>}
      {problem.help && <p>help: {visible(problem.help)}</p>}
    </section>
  );
}

function Tests(props: { title: string; tests: TestEntry[]; explains?: boolean }): JSX.Element | null {
  const { title, tests, explains } = props;
  if (tests.length === 0) return null;
  return (
    <section class="list">
      <h2>{title}</h2>
      {tests.map((test) => (
        <a key={test.id} href={linkTo(test.id)}>
          <StatusIcon status={test.status} />
          <span class="name">{visible(test.name)}</span>
          <time>{duration(test.durationMs ?? 0)}</time>
          {explains && test.headline && <code>{visible(test.headline)}</code>}
        </a>
      ))}
    </section>
  );
}
