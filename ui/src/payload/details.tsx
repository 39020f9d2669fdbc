/** What an op was given, and what it gave back. The result comes first. */

import type { ComponentChildren, JSX } from "preact";
import { SourceLine } from "../failure";
import { list } from "../headline";
import type { Assertion, Event, EventOf } from "../record";
import { count, dedent, output, time, visible } from "../words";
import { Body, Table } from "./body";
import { body, Field, plain } from "./fields";
import { type Mark, marksOf, tone, within } from "./marks";

interface Props {
  event: Event;
  checks: Assertion[];
  selected: Event | undefined;
}

export function Details({ event, checks, selected }: Props): JSX.Element {
  const marks = checks.flatMap((check) => marksOf(check, check === selected));
  const chosen = checks.find((check) => check === selected);
  return (
    <dl class="details">
      {event.error !== null && (
        <Field name="error">
          <pre class="scrolls tone-failed">{output(event.error)}</pre>
        </Field>
      )}
      {fields(event, marks)}
      {event.location && (
        <Field name="at">
          <SourceLine location={event.location} />
          {chosen && chosen.location?.line !== event.location.line && (
            <SourceLine location={chosen.location} />
          )}
        </Field>
      )}
    </dl>
  );
}

function fields(event: Event, marks: Mark[]): ComponentChildren {
  switch (event.kind) {
    case "http":
    case "fake":
      return exchange(event, marks);
    case "sql":
      return [
        plain("query", dedent(event.query)),
        plain(
          "params",
          event.params.map((value, index) => `$${index + 1} = ${JSON.stringify(value)}`).join("\n"),
        ),
        event.rowCount !== null && (
          <Field name="rows">
            <Table event={event} marks={marks} />
          </Field>
        ),
      ];
    case "exec":
      return [
        plain("command", dedent(event.command)),
        plain("exit code", event.exitCode, within(marks, "exitCode")),
        body("stdout", event.stdout, within(marks, "stdout")),
        body("stderr", event.stderr, within(marks, "stderr")),
      ];
    case "terminal": {
      const ofScreen = marks.filter((mark) => mark.path[0] !== "exitCode");
      return [
        plain("input", event.input),
        plain("exit code", event.exitCode, within(marks, "exitCode")),
        body("screen", event.screen, ofScreen, { verbatim: true }),
      ];
    }
    case "browser":
      return [
        plain("locator", event.target),
        plain("given", list(event.args)),
        body("value", event.value, marks),
        plain("page", event.url),
      ];
    case "helper":
      return [plain("given", list(event.args)), body("value", event.value, marks)];
    case "poll":
      return body("value", event.value, marks);
    case "traffic":
      return plain("found", event.summary?.text ?? null);
    case "logs":
      return body("output", event.output, marks, { verbatim: true });
    case "readFile":
      return body("content", event.content, marks);
    case "assertion":
      return [
        plain("message", event.message),
        plain("expected", event.expected),
        plain("actual", event.actual),
      ];
    case "control":
      return plain("services", event.services.join(", "));
    case "clock":
      return [plain("from", time(event.from)), plain("to", time(event.to))];
    case "step":
      return null;
    default:
      return body("event", { text: JSON.stringify(event), truncated: false }, []);
  }
}

function exchange(event: EventOf<"http" | "fake">, marks: Mark[]): ComponentChildren {
  return [
    <Field key="request" name="request">
      <div class={`plain ${tone(within(marks, "url", "redirected"))}`}>
        {visible(`${event.method} ${event.url}`)}
      </div>
      <Headers headers={event.requestHeaders} />
      {event.requestBody && <Body payload={event.requestBody} />}
    </Field>,
    event.status !== null && (
      <Field key="reply" name="reply">
        <div class={`plain code ${tone(within(marks, "status", "ok", "statusText"))}`}>{event.status}</div>
        <Headers headers={event.responseHeaders} />
        {event.responseBody && <Body payload={event.responseBody} marks={within(marks, "body")} />}
      </Field>
    ),
  ];
}

function Headers({ headers }: { headers: [string, string][] }): JSX.Element | null {
  if (headers.length === 0) return null;
  return (
    <details class="headers">
      <summary>{count(headers.length, "header")}</summary>
      {headers.map(([name, value], index) => (
        <div key={index}>
          <span class="key">{visible(name)}:</span> {visible(value)}
        </div>
      ))}
    </details>
  );
}
