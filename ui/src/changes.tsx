/** What a failed test changed: rows, keys and files. */

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type {
  Change,
  Changes,
  FileChange,
  KeyChange,
  KeyState,
  RowChange,
  StoreChanges,
  StoreKind,
  TableChanges,
} from "./generated";
import { count, duration, visible } from "./words";
import "./styles/changes.css";

const KINDS: Record<StoreKind, string> = {
  postgres: "Postgres",
  mysql: "MySQL",
  sqlite: "SQLite",
  redis: "Redis",
  other: "database",
  files: "files",
};
const SIGNS: Record<Change, string> = { inserted: "+", updated: "~", deleted: "−" };
const FATES: Partial<Record<Change, string>> = { inserted: "created", deleted: "dropped" };

/** The stores are drawn only once it is opened, since they may hold thousands of rows. */
export function ChangesPanel({ changes }: { changes: Changes }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const quiet = changes.stores.filter((store) => !hasChanges(store) && store.unread.length === 0);
  return (
    <details class="changes" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <b>Changes</b> {summary(changes)}
      </summary>
      {isOpen && (
        <div>
          {changes.caveat && <p class="notice">{visible(changes.caveat)}</p>}
          {changes.stores
            .filter((store) => !quiet.includes(store))
            .map((store, index) => (
              <Store key={index} store={store} />
            ))}
          {quiet.length > 0 && <p class="note">No changes in {quiet.map(title).join(", ")}.</p>}
        </div>
      )}
    </details>
  );
}

function hasChanges({ change, tables, keys, files }: StoreChanges): boolean {
  return change !== null || tables.length + keys.length + files.length > 0;
}

function title({ service, kind, name }: StoreChanges): string {
  return visible(`${service}: ${KINDS[kind]} ${name}`.trimEnd());
}

function rowCount({ inserted, updated, deleted }: TableChanges): number {
  return inserted + updated + deleted;
}

function summary({ basis, complete, stores }: Changes): string {
  if (!basis) return "not compared";
  const total = (noun: string, of: (store: StoreChanges) => number): string | false => {
    const amount = stores.reduce((sum, store) => sum + of(store), 0);
    return amount > 0 && count(amount, noun);
  };
  const counts = [
    total("row", ({ tables }) => tables.reduce((sum, table) => sum + rowCount(table), 0)),
    total("schema change", ({ change, tables }) =>
      tables.reduce((sum, table) => sum + table.schema.length + (table.change ? 1 : 0), change ? 1 : 0),
    ),
    total("key", ({ keys, omitted }) => keys.length && keys.length + omitted),
    total("file", ({ files, omitted }) => files.length && files.length + omitted),
  ].filter(Boolean);
  return [
    counts.join(", ") || (complete && "none"),
    !complete && "not all was compared",
    basis === "secondRun" && "in a second run",
    basis === "remadeParent" && "against a remade parent",
  ]
    .filter(Boolean)
    .join(" · ");
}

function Store({ store }: { store: StoreChanges }): JSX.Element {
  return (
    <section>
      <h2>
        {title(store)} <span class="note">{store.change && FATES[store.change]}</span>
      </h2>
      {store.tables.map((table, index) => (
        <Table key={index} table={table} />
      ))}
      {store.keys.map((change, index) => (
        <Key key={index} change={change} />
      ))}
      {store.files.map((file, index) => (
        <File key={index} file={file} />
      ))}
      <More amount={store.omitted} />
      {store.unread.map((why, index) => (
        <p key={index} class="notice">
          Not compared: {visible(why)}
        </p>
      ))}
    </section>
  );
}

function More({ amount }: { amount: number }): JSX.Element | null {
  return amount > 0 ? <p class="note">… {amount.toLocaleString("en")} more</p> : null;
}

function Signed({ change, children }: { change: Change; children: ComponentChildren }): JSX.Element {
  return (
    <p class={`signed ${change}`}>
      <span title={change}>{SIGNS[change]}</span>
      <code>{children}</code>
    </p>
  );
}

/** Either side may be missing. */
function transition(before: string | null | undefined, after: string | null | undefined): string {
  return visible([...new Set([before, after])].filter((text) => text != null).join(" → "));
}

function Table({ table }: { table: TableChanges }): JSX.Element {
  const facts = [
    table.change && FATES[table.change],
    ...(["inserted", "updated", "deleted"] as const).map(
      (change) => table[change] > 0 && `${table[change].toLocaleString("en")} ${change}`,
    ),
    table.key.length === 0 && table.inserted * table.deleted > 0 && "no primary key, so an update is both",
  ];
  // In a wide table, what an update changed could be far out of sight.
  const isUpdated = (column: string): boolean =>
    table.rows.some((row) => row.change === "updated" && Object.hasOwn(row.before, column));
  const columns = [...new Set([...table.key, ...table.columns.filter(isUpdated), ...table.columns])];
  return (
    <>
      <h3>
        {visible(table.name)} <span class="note">{facts.filter(Boolean).join(", ")}</span>
      </h3>
      {table.schema.map(({ name, before, after }, index) => (
        <Signed key={index} change={before === null ? "inserted" : after === null ? "deleted" : "updated"}>
          {visible(name)} <span class="note">{transition(before, after)}</span>
        </Signed>
      ))}
      {table.rows.length > 0 && (
        <div class="grid">
          <table>
            <thead>
              <tr>
                <td />
                {columns.map((column) => (
                  <th key={column}>{visible(column)}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {table.rows.map((row, index) => (
                <tr key={index} class={row.change}>
                  <th title={row.change}>{SIGNS[row.change]}</th>
                  {columns.map((column) => (
                    <Cell key={column} row={row} column={column} />
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      <More amount={rowCount(table) - table.rows.length} />
    </>
  );
}

function Cell({ row, column }: { row: RowChange; column: string }): JSX.Element {
  const [before, after] = [row.before, row.after].map((cells) => {
    if (!Object.hasOwn(cells, column)) return undefined;
    const value = cells[column];
    return value == null ? <i>NULL</i> : visible(value);
  });
  const isUpdated = before !== undefined && after !== undefined;
  return (
    <td>
      <div>
        {isUpdated ? (
          <>
            <del>{before}</del> → <ins>{after}</ins>
          </>
        ) : (
          (after ?? before)
        )}
      </div>
    </td>
  );
}

function Key({ change: { change, key, before, after } }: { change: KeyChange }): JSX.Element {
  const life = (state: KeyState | null) =>
    state && (state.expiresInMs === null ? "none" : duration(state.expiresInMs));
  const expires = [before, after].some((state) => state?.expiresInMs != null);
  return (
    <>
      <Signed change={change}>
        {visible(key)}{" "}
        <span class="note">
          {transition(before?.kind, after?.kind)}
          {expires && `, time to live ${transition(life(before), life(after))}`}
        </span>
      </Signed>
      <div class="content">
        <KeyValue change="deleted" state={before} />
        <KeyValue change="inserted" state={after} />
      </div>
    </>
  );
}

function KeyValue({ change, state }: { change: Change; state: KeyState | null }): JSX.Element | null {
  const json = JSON.stringify(state?.value ?? null);
  if (!state || ["[]", "{}", "null"].includes(json)) return null;
  return (
    <Signed change={change}>
      {visible(typeof state.value === "string" ? state.value : json)}
      {state.omitted > 0 && <span class="note"> … {state.omitted.toLocaleString("en")} more</span>}
    </Signed>
  );
}

function File({ file }: { file: FileChange }): JSX.Element {
  return (
    <>
      <Signed change={file.change}>
        {visible(file.path)}{" "}
        <span class="note">
          {transition(file.before, file.after)} {file.note && `(${visible(file.note)})`}
        </span>
      </Signed>
      <div class="content">
        {file.lines.map(({ change, number, text }, index) => (
          <Signed key={index} change={change}>
            <span class="note">{number}</span> {visible(text)}
          </Signed>
        ))}
      </div>
    </>
  );
}
