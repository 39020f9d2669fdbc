/**
 * One test for each row of the shape. The driver puts this folder over a copy of the example's
 * suite, which is where `../index` comes from.
 */

import { readFileSync } from "node:fs";
import type { Test } from "forkspec";
import { actionFor } from "../actions";
import { checkApi, checkDatabase, type State, type TestContext } from "../checks";
import { env } from "../index";
import type { Row } from "../row";

const rows: Row[] = JSON.parse(readFileSync(new URL("../shape.json", import.meta.url), "utf8"));
const tests: Test<State>[] = [];

for (const [index, row] of rows.entries()) {
  const parent = row.parent === null ? undefined : tests[row.parent];
  const action = actionFor(index, parent === undefined);
  const name = `${index}: ${action.name}`;

  const body = async (ctx: TestContext, inherited: State): Promise<State> => {
    await checkApi(ctx, inherited);
    const state = structuredClone(inherited);
    await action.run(ctx, state, index);
    await checkApi(ctx, state);
    for (let query = 0; query < row.queries; query++) await checkDatabase(ctx, state, index + query);
    return state;
  };

  tests.push(
    parent
      ? env.test(name, { dependsOn: parent }, (ctx) => body(ctx, ctx.parent))
      : env.test(name, (ctx) => body(ctx, { feeds: [], entries: [] })),
  );
}
