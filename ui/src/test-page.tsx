/** One test: why it failed, its timeline, and what its browser and terminals showed. */

import type { JSX } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { AttachedFiles } from "./attached";
import { ChangesPanel } from "./changes";
import { Comparisons } from "./comparison";
import { FailureCard } from "./failure";
import { useLoaded } from "./hooks";
import { StatusIcon } from "./icon";
import { Leads } from "./leads";
import { type Run, readTest, type Test, type TestEntry } from "./record";
import { linkTo, type Route } from "./route";
import { Stage } from "./stage/stage";
import { Timeline } from "./timeline/timeline";
import { hasRun } from "./tree";
import { duration, place, visible } from "./words";

interface Props {
  run: Run;
  entry: TestEntry;
  route: Route;
}

export function TestPage({ run, entry, route }: Props): JSX.Element {
  const { value: test, error } = useLoaded(entry, () => readTest(entry));
  const [crash] = useErrorBoundary();
  const ancestors = ancestorsOf(entry, run.tests);
  if (!test || crash) {
    const why = error ?? (crash && String(crash));
    return <main class="summary">{why && <p class="notice">This test could not be shown: {why}</p>}</main>;
  }

  const find = (seq: number | null | undefined) => test.events.find((event) => event.seq === seq);
  const culprit = find(test.error?.seq) ?? (test.error ? test.events.at(-1) : undefined);
  const selected = find(route.event) ?? culprit;
  const blocker = entry.status === "blocked" && ancestors.find((other) => other.status === "failed");
  return (
    <main class="test">
      <div class="story">
        <Heading entry={entry} test={test} ancestors={ancestors} />
        <div class="verdict">
          {test.reason && <p class="notice">{visible(test.reason)}</p>}
          {blocker && (
            <p class="notice">
              See <a href={linkTo(blocker.id)}>{visible(blocker.name)}</a>: {visible(blocker.headline ?? "")}
            </p>
          )}
          {test.error && <FailureCard failure={test.error} testId={entry.id} events={test.events} />}
          <Comparisons test={test} />
          {test.error?.others?.map((failure, index) => (
            <FailureCard key={index} failure={failure} testId={entry.id} events={test.events} />
          ))}
          <AttachedFiles test={test} />
          <Leads test={test} />
          {test.earlierErrors.map((failure, index) => (
            <details key={index} class="earlier" open={!test.error}>
              <summary>Attempt {index + 1} failed. The timeline is the last attempt's.</summary>
              {[failure, ...(failure.others ?? [])].map((each, at) => (
                <FailureCard key={at} failure={each} testId={entry.id} events={[]} />
              ))}
            </details>
          ))}
        </div>
        {test.changes && <ChangesPanel changes={test.changes} />}
        {(hasRun(entry) || test.events.length > 0) && (
          <Timeline test={test} testId={entry.id} route={route} selected={selected} culprit={culprit} />
        )}
      </div>
      <Stage run={run} test={test} selected={selected} />
    </main>
  );
}

function Heading({
  entry,
  test,
  ancestors,
}: {
  entry: TestEntry;
  test: Test;
  ancestors: TestEntry[];
}): JSX.Element {
  const facts = [
    hasRun(entry) ? `${entry.status} in ${duration(test.durationMs)}` : entry.status,
    entry.forkMs != null && `forked in ${duration(entry.forkMs)}`,
    test.because && `selected: ${test.because}`,
    test.location && place(test.location),
    entry.group?.join(" › "),
    ...(entry.tags ?? []).map((tag) => `#${tag}`),
  ];
  return (
    <header>
      {ancestors.length > 0 && (
        <p class="ancestors one-line">
          after {ancestors.length > 3 && "… › "}
          {ancestors.slice(-3).map((ancestor) => (
            <a key={ancestor.id} href={linkTo(ancestor.id)}>
              {visible(ancestor.name)}
            </a>
          ))}
        </p>
      )}
      <h1>
        <StatusIcon status={entry.status} /> {visible(entry.name)}
      </h1>
      <p class="facts">{visible(facts.filter(Boolean).join(" · "))}</p>
    </header>
  );
}

/** The oldest first. */
function ancestorsOf(entry: TestEntry, tests: TestEntry[]): TestEntry[] {
  const parentOf = (child: TestEntry): TestEntry | undefined =>
    tests.find((test) => test.id === child.parent);
  const ancestors: TestEntry[] = [];
  for (let test = parentOf(entry); test && !ancestors.includes(test); test = parentOf(test))
    ancestors.unshift(test);
  return ancestors;
}
