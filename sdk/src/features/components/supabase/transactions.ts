/** Supabase's CLI runs each file in one transaction, which `LOCK TABLE` and `SET LOCAL` rely on. */

import type { Migration } from "../migrations";
import type { Statement } from "../statements";

/** Supabase's own schema tool begins a file with this. */
const OPTS_OUT = /^-- pg-delta: transaction=false\s*$/;
const OWN_TRANSACTION =
  /^(begin|start\s+transaction|commit|end|abort|prepare\s+transaction|rollback(?!(\s+\w+)?\s+to\b))\b/i;
/** What Postgres refuses inside a transaction. */
const RUNS_ALONE = new RegExp(
  `^(${[
    "(create( unique)?|drop) index concurrently",
    "reindex\\b.*\\b(concurrently|database|schema|system)",
    "vacuum|cluster|alter system|discard all",
    "(create|drop) (database|tablespace|subscription)",
    "alter database .* set tablespace",
    "alter subscription .* publication",
    "alter table .* detach partition .* (concurrently|finalize)",
  ]
    .join("|")
    .replaceAll(" ", "\\s+")})\\b`,
  "is",
);

/** A statement that must run alone ends one transaction, and the next begins after it. */
export function inTransactions(statements: Statement[], { script, end }: Migration): Statement[] {
  const [firstLine = ""] = script.split("\n", 1);
  if (OPTS_OUT.test(firstLine) || statements.some(({ text }) => OWN_TRANSACTION.test(text)))
    return statements;
  const isInside = statements.map(({ text }) => !RUNS_ALONE.test(text));
  return statements.flatMap((statement, index) => {
    if (!isInside[index]) return [statement];
    const begin = { text: "BEGIN", offset: statement.offset };
    const commit = { text: "COMMIT", offset: statements[index + 1]?.offset ?? end };
    return [...(isInside[index - 1] ? [] : [begin]), statement, ...(isInside[index + 1] ? [] : [commit])];
  });
}
