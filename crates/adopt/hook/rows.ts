// Turns the planner's nodes, and what the providers said, into rows.
import type { Effect, Engine, NativePlan, ResourceNode, TaskNode } from "./engine.ts";
import { Probe } from "./probe.ts";
import { Values } from "./values.ts";
import { type DiffAnswer, NOT_READ, type Question, type Reading, type Watch } from "./watch.ts";

type Fact = "task" | "interrupted" | "unresolved" | "failed" | "blind" | { "same-object-as": string };

/** Mirrors `Row` in src/plan.rs. */
export interface Row {
  fqn: string;
  type: string;
  stateRow: boolean;
  planned: string;
  read: Reading["answer"];
  diff: Exclude<DiffAnswer, "failed"> | "not-run";
  recheck?: DiffAnswer;
  changed: string[];
  unknown: string[];
  bindings: number;
  facts: Fact[];
}

/** How many resources have their providers called at once. */
const CONCURRENCY = 8;

export function rowsOf(engine: Engine, plan: NativePlan, watch: Watch): Effect<Row[]> {
  const { Effect } = engine;
  const declared = Object.entries(plan.resources).map(([fqn, node]) =>
    Effect.gen(() => declaredRow(engine, watch, fqn, node)),
  );
  const tasks = [...Object.entries(plan.actions), ...Object.entries(plan.actionDeletions)];
  return Effect.map(Effect.all(declared, { concurrency: CONCURRENCY }), (rows) => [
    ...rows,
    ...Object.entries(plan.deletions).map(([fqn, node]) => {
      const twin = rows.find((row) => isSameObject(engine, node, plan.resources[row.fqn]));
      const facts: Fact[] = twin ? [{ "same-object-as": twin.fqn }] : [];
      return { ...resourceRow(fqn, node), facts };
    }),
    ...tasks.map(([fqn, node]) => taskRow(fqn, node)),
  ]);
}

function bareRow(fqn: string, type: string, node: ResourceNode | TaskNode): Row {
  return {
    fqn,
    type,
    stateRow: node.state !== undefined,
    planned: node.action,
    read: "not-read",
    diff: "not-run",
    changed: [],
    unknown: [],
    bindings: 0,
    facts: [],
  };
}

function taskRow(fqn: string, node: TaskNode): Row {
  return { ...bareRow(fqn, node.def.Type, node), facts: ["task"] };
}

function resourceRow(fqn: string, node: ResourceNode): Row {
  const bindings = node.bindings.filter((binding) => binding.action !== "noop").length;
  return { ...bareRow(fqn, node.resource.Type, node), bindings };
}

function isSameObject(engine: Engine, deleted: ResourceNode, kept?: ResourceNode): boolean {
  const attributes = deleted.state?.attr;
  if (!attributes || Object.keys(attributes).length === 0) return false;
  const sameType = kept?.resource.Type === deleted.resource.Type;
  return sameType && new Values(engine).same(attributes, kept.state?.attr);
}

function* declaredRow(
  engine: Engine,
  watch: Watch,
  fqn: string,
  node: ResourceNode,
): Generator<unknown, Row, unknown> {
  const values = new Values(engine);
  const row = resourceRow(fqn, node);
  const search = watch.searches.get(fqn);
  const question = watch.questions.get(fqn);
  const status = node.state?.status;
  // The planner makes up a "created" state for an object that it adopts.
  if (search?.live !== undefined && status === "created") row.stateRow = false;
  const settled = status === "created" || status === "updated";
  if (row.stateRow && !settled) row.facts.push("interrupted");

  // The planner never reads an object that has state.
  const reading = search ?? (question && settled ? yield* question.read({}) : NOT_READ);
  row.read = reading.answer;
  row.changed = values.changed(question?.input.news, reading.live);
  if (question?.answer === "failed") row.facts.push("failed");
  else if (question) row.diff = question.answer;

  if (waitsForOutputs(engine, node, row, question)) {
    const props = Object.entries(question?.input.news ?? node.props ?? {});
    row.unknown = props.filter(([, it]) => !engine.Diff.isResolved(it)).map(([name]) => name);
    row.unknown.sort();
    row.facts.push("unresolved");
  }
  if (node.action === "adopted" && question?.answer === "noop") {
    const { recheck, blind } = yield* new Probe(values, question, reading.live ?? {}).run(row.changed);
    row.recheck = recheck;
    row.unknown = blind ?? [];
    if (blind) row.facts.push("blind");
  }
  return row;
}

/** Whether the planned write may come to nothing, once other resources' outputs are known. */
function waitsForOutputs(engine: Engine, node: ResourceNode, row: Row, question?: Question): boolean {
  if (node.action === "create") {
    // The deploy will look for the object then, if the provider can.
    const canSearch = node.provider.read !== undefined && row.read === "not-read";
    return canSearch && !engine.Diff.isResolved(node.props);
  }
  if (node.action !== "update" || question === undefined || row.changed.length > 0) return false;
  const { news = {}, olds = {} } = question.input;
  const values = new Values(engine);
  const isEdited = (name: string): boolean =>
    engine.Diff.isResolved(news[name]) && !values.same(news[name], olds[name]);
  return engine.Output.hasOutputs(news) && !Object.keys({ ...olds, ...news }).some(isEdited);
}
