/** Loads the example's tests, and gives each worker the means to run them. */

import { appendFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { test as base, expect, type Page } from "@playwright/test";
import postgres from "postgres";
import { type Step, suite } from "./forkspec";
import { BODIES, databaseOf, portOf, SCRATCH, urlOf } from "./places";

const TESTS = new URL("../../examples/redmine/forkspec/tests/", import.meta.url);
for (const file of readdirSync(TESTS)) await import(new URL(file, TESTS).href);

const TEMPLATE = "signed_in";

class Server {
  readonly #database: string;
  readonly #origin: string;
  readonly #admin = postgres(urlOf("postgres"), { max: 1, onnotice: () => {} });
  #sql: postgres.Sql;

  constructor(worker: number) {
    this.#database = databaseOf(worker);
    this.#origin = `http://127.0.0.1:${portOf(worker)}`;
    this.#sql = this.#connect();
  }

  /** What the example uses of forkspec's `ctx`, but for its ancestors' results. */
  context(page: Page): object {
    const sql = async (query: TemplateStringsArray, ...values: never[]): Promise<object[]> => [
      ...(await this.#sql(query, ...values)),
    ];
    return {
      browser: () => page,
      fetch: (url: string, init: RequestInit) =>
        fetch(url.replace("http://redmine:3000", this.#origin), init),
      poll: (_label: string, probe: () => Promise<unknown>) =>
        expect(probe).toPass({ intervals: [10, 20, 50, 100] }),
      svc: { db: { sql } },
    };
  }

  /** Runs the steps in one page, and notes how long each took by itself. */
  async run(steps: readonly Step[], page: Page): Promise<void> {
    const results = new Map<Step | undefined, unknown>();
    const of = (step: Step | undefined): unknown => results.get(step);
    for (const step of steps) {
      const start = performance.now();
      results.set(step, await step.body({ ...this.context(page), parent: of(step.parent), of }));
      appendFileSync(BODIES, `${JSON.stringify({ name: step.name, ms: performance.now() - start })}\n`);
    }
  }

  async saveTemplate(): Promise<void> {
    await this.#hangUp();
    await this
      .#admin`select pg_terminate_backend(pid) from pg_stat_activity where datname = ${this.#database}`;
    await this.#admin.unsafe(`create database ${TEMPLATE} template ${this.#database}`);
  }

  /** Redmine goes on running, and reconnects by itself. */
  async reset(): Promise<void> {
    await this.#hangUp();
    await this.#admin.unsafe(`drop database ${this.#database} with (force)`);
    await this.#admin.unsafe(`create database ${this.#database} template ${TEMPLATE} strategy file_copy`);
  }

  async close(): Promise<void> {
    await Promise.all([this.#sql.end(), this.#admin.end()]);
  }

  async #hangUp(): Promise<void> {
    await this.#sql.end();
    this.#sql = this.#connect();
  }

  #connect(): postgres.Sql {
    return postgres(urlOf(this.#database), { max: 1, fetch_types: false, prepare: false });
  }
}

export const test = base.extend<object, { server: Server }>({
  server: [
    async ({ browser }, use, { parallelIndex }) => {
      const server = new Server(parallelIndex);
      // The login has a worker process of its own, but shares its server with a later one.
      const warm = `${SCRATCH}/warm-${parallelIndex}`;
      if (!existsSync(warm)) {
        const page = await browser.newPage();
        await suite.setup?.(server.context(page));
        await page.close();
        writeFileSync(warm, "");
      }
      await use(server);
      await server.close();
    },
    { scope: "worker" },
  ],
});
