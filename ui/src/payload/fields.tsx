/** The named lines of an op's or a call's details. */

import type { ComponentChildren, JSX } from "preact";
import type { Text } from "../record";
import { visible } from "../words";
import { Body } from "./body";
import { type Mark, tone } from "./marks";

export function Field({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="field">
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function plain(name: string, value: string | number | null, marks: Mark[] = []): JSX.Element | null {
  if (value === null || value === "") return null;
  return (
    <Field name={name}>
      <div class={`plain scrolls ${typeof value === "number" ? "code" : ""} ${tone(marks)}`}>
        {visible(String(value))}
      </div>
    </Field>
  );
}

/** An empty payload is worth a line only if it was checked. */
export function body(
  name: string,
  payload: Text | null,
  marks: Mark[],
  { verbatim = false } = {},
): JSX.Element | null {
  if (!payload || (payload.text === "" && marks.length === 0)) return null;
  return (
    <Field name={name}>
      <Body payload={payload} marks={marks} verbatim={verbatim} />
    </Field>
  );
}
