/** Joins the parts of the hook to Playwright's main process, or to one of its workers. */

import { once } from "../../core/objects";
import { Api } from "../api";
import { Browsers } from "../clock/browsers";
import { apart } from "../frames";
import { watchLooks } from "../looked";
import { Dispatch } from "./dispatch";
import { around, giveUp, onContexts, onDefinitions, type TestInfo } from "./internals";
import { ModuleGraph } from "./modules";
import { isAnswered, shareWebServer } from "./web-server";
import { WorkerForks } from "./worker";

type Use = (value: unknown) => Promise<void>;

export function hookPlaywright(): void {
  const modules = new ModuleGraph();
  const api = once(() => {
    const api = new Api(process.env.FORKSPEC_SOCKET ?? giveUp("FORKSPEC_SOCKET has not reached Playwright"));
    api.welcome.catch((error) => giveUp(error.message));
    return api;
  });
  const [dispatch, forks] = [once(() => new Dispatch(api())), once(() => new WorkerForks(api(), modules))];
  let playwrightFolder: string | undefined;
  const browsers = once(() => {
    const browsers = new Browsers(api());
    if (playwrightFolder) onContexts(playwrightFolder, (context) => browsers.add(context));
    return browsers;
  });

  onDefinitions({
    resolveHook(resolve) {
      modules.resolveFirst = resolve;
    },
    // Every `test` is made from this one, and its fixtures are set up first.
    rootTestType({ fixtures }, folder) {
      playwrightFolder = folder;
      watchLooks();
      // biome-ignore-start lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
      const own = {
        _forkspec: [
          async ({}, use: Use, info: TestInfo) => {
            await use(undefined);
            await forks().afterBody(info);
          },
          { auto: true, box: true, timeout: 0, title: "forkspec" },
        ],
        // Playwright 1.44 takes the pair for a value unless it has an option that it knows.
        forkspec: [async ({}, use: Use) => await use(forks().fixture()), { box: true, scope: "test" }],
      };
      // biome-ignore-end lint/correctness/noEmptyPattern: as above
      fixtures.push({ fixtures: own, location: { file: "forkspec", line: 1, column: 1 } });
    },

    TaskRunner({ prototype }) {
      around(prototype, "runDeferCleanup", async (runner, run, ...args) => {
        await api().welcome;
        // For a global setup that signs in.
        browsers();
        const named = runner._tasks.map((it) => ("task" in it ? it : { name: it.title, task: it }));
        for (const { task } of named.filter(({ name }) => name === "load tests")) {
          around(task as Required<typeof task>, "setup", async (_, load, ...args) => {
            await dispatch().afterGlobalSetup();
            return apart(load, ...args);
          });
        }
        return apart(run, ...args);
      });
    },
    WebServerPlugin({ prototype }) {
      around(prototype, "setup", async ({ _options }, start, config, ...rest) => {
        if (isAnswered(_options, await api().welcome)) return;
        shareWebServer(_options, config);
        dispatch().hasWebServer = true;
        await apart(start, config, ...rest);
      });
    },
    Dispatcher({ prototype }) {
      around(prototype, "run", async (dispatcher, run, jobs, ...rest) => {
        const { config } =
          dispatcher._testRun?.config ?? dispatcher._config ?? giveUp("this Playwright hides its config");
        return run(await dispatch().planPhase(jobs, config), ...rest);
      });
    },
    JobDispatcher({ prototype }) {
      around(prototype, "runInWorker", ({ job, _job, jobResult }, run, worker) => {
        dispatch().accompany(job ?? _job ?? giveUp("this Playwright hides its jobs"), worker, jobResult);
        run(worker);
      });
    },

    WorkerMain({ prototype }) {
      around(prototype, "runTestGroup", async (worker, run, payload) => {
        browsers().mayMove = () => modules.mentionClock([payload.file]);
        await forks()
          .beginJob(worker, payload)
          .catch((error) => giveUp(error.message));
        return apart(run, payload);
      });
      around(prototype, "_runTest", (_, run, test, retry, next) =>
        forks().runTest(test, next === undefined, () => apart(run, test, retry, next)),
      );
      around(prototype, "_runBeforeAllHooksForSuite", (_, run, suite, info) =>
        forks().runBeforeAll(suite, info, () => apart(run, suite, info)),
      );
    },
    Fixture({ prototype }) {
      around(prototype, "teardown", ({ registration }, tearDown, info, runnable) =>
        apart(tearDown, info, runnable).catch(async (error) => {
          // Any of the worker's tests may have needed it.
          if (registration.scope === "worker") await api().ask("doubt");
          throw error;
        }),
      );
      around(prototype, "setup", async (fixture, setUp, info, runnable) => {
        const { scope, fn, name, location } = fixture.registration;
        if (scope === "worker" && typeof fn === "function" && !location.file.includes("/playwright/lib/")) {
          const key = [info.project.name, info.parallelIndex, location.file, location.line, name];
          await forks().setUpWorkerFixture(JSON.stringify(key), () => apart(setUp, info, runnable));
        } else {
          await apart(setUp, info, runnable);
        }
        if (name === "connectOptions" && fixture.value && !Object(fixture.value).exposeNetwork) {
          giveUp(
            "Playwright connects to a browser that runs elsewhere",
            'set `exposeNetwork: "*"` in connectOptions',
          );
        }
      });
    },
  });
}
