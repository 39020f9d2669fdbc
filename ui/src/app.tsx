/** The frame: the tree beside one test, or beside the run's summary. */

import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Help } from "./help";
import { useKeys, useSetting } from "./hooks";
import { IconButton, StatusIcon } from "./icon";
import { usePaging } from "./paging";
import type { Run } from "./record";
import { goToTest, useRoute } from "./route";
import { Summary, verdict } from "./summary";
import { TestPage } from "./test-page";
import { inTreeOrder, Tree } from "./tree";
import { count, duration, visible } from "./words";

export function App({ run }: { run: Run }): JSX.Element {
  const route = useRoute();
  const branches = useMemo(() => inTreeOrder(run.tests), [run]);
  const tests = useMemo(() => branches.map((branch) => branch.test), [branches]);
  const failures = tests.filter((test) => test.status === "failed");
  const opening = run.error ? undefined : (failures[0] ?? tests.find((test) => test.status === "flaky"));
  const named = tests.find((test) => test.id === route.test);
  const open = route.run ? undefined : route.test === null ? opening : named;

  const systemIsDark = useSystemIsDark();
  const [theme, setTheme] = useSetting("theme", "system");
  const isDark = theme === "system" ? systemIsDark : theme === "dark";
  const switchTheme = (): void => setTheme(isDark === systemIsDark ? (isDark ? "light" : "dark") : "system");
  const [helping, setHelping] = useState(false);
  const { status, words } = verdict(run);
  const name = visible(run.environment ?? "forkspec");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    document.title = `${words} · ${name}`;
  }, [isDark, words, name]);

  usePaging();
  useKeys({
    t: switchTheme,
    "?": () => setHelping(true),
    f: () => {
      const after = tests.slice(open ? tests.indexOf(open) + 1 : 0);
      const next = after.find((test) => test.status === "failed") ?? failures[0];
      if (next) goToTest(next.id);
    },
  });

  const facts = [words, duration(run.durationMs ?? 0).replace(" ", "\u00a0")];
  if (run.warnings?.length) facts.push(count(run.warnings.length, "warning"));
  return (
    <>
      <nav class="side" aria-label="Tests">
        <header>
          <a class="run-link" href="#run" aria-current={open ? undefined : "page"}>
            <StatusIcon status={status} />
            <b class="one-line">{name}</b>
            <small>{facts.join(" · ")}</small>
          </a>
          <IconButton icon="theme" label="Light or dark" title="Light or dark (t)" onClick={switchTheme} />
          <IconButton icon="keys" label="Keys" title="Keys (?)" onClick={() => setHelping(true)} />
        </header>
        <Tree branches={branches} open={open} />
      </nav>
      {open ? (
        <TestPage key={open.id} run={run} entry={open} route={route} />
      ) : (
        <Summary run={run} missing={route.run ? null : route.test} />
      )}
      {helping && <Help close={() => setHelping(false)} />}
    </>
  );
}

function useSystemIsDark(): boolean {
  const [query] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [isDark, setDark] = useState(query.matches);
  useLayoutEffect(() => query.addEventListener("change", () => setDark(query.matches)), [query]);
  return isDark;
}
