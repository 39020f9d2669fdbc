/** An op in one line. */

import type { Event, JsonValue } from "./record";
import { count, oneLine, span } from "./words";

export interface Headline {
  /** A word or two for the sort of op. */
  label: string;
  title: string;
  /** Where it happened. */
  context?: string | null;
  result?: string | null;
  /** Whether the result is one that usually means trouble. */
  isBad?: boolean;
}

export function headline(event: Event): Headline {
  const line = describe(event);
  const context = line.context && oneLine(line.context);
  return { ...line, label: oneLine(line.label), title: oneLine(line.title), context };
}

function describe(event: Event): Headline {
  switch (event.kind) {
    case "http":
      return { label: event.method, title: event.url.replace(/^http:\/\//, ""), ...status(event.status) };
    case "fake": {
      const context = `${event.caller ?? "test"} → ${event.fake}`;
      return { label: "fake", title: `${event.method} ${event.url}`, context, ...status(event.status) };
    }
    case "sql": {
      const result = event.rowCount === null ? null : count(event.rowCount, "row");
      return { label: "sql", title: event.query, context: event.service, result };
    }
    case "exec":
      return { label: "exec", title: event.command, context: event.service, ...exit(event.exitCode) };
    case "terminal": {
      const title = `${event.action} ${event.input ?? ""}`;
      return { label: "terminal", title, context: event.service, ...exit(event.exitCode) };
    }
    case "browser": {
      const title = [event.action, event.target, list(event.args)].filter(Boolean).join(" ");
      return { label: "browser", title, context: event.session === "default" ? null : event.session };
    }
    case "poll":
      return { label: "poll", title: event.label, result: count(event.attempts, "attempt") };
    case "step":
      return { label: "step", title: event.label };
    case "control":
      return { label: "control", title: `${event.action} ${event.services.join(", ")}` };
    case "clock": {
      const title = `${event.action} ${event.action === "set" ? "" : event.argument}`;
      return { label: "clock", title, context: span(event.from, event.to) };
    }
    case "traffic":
      return { label: "traffic", title: event.counts ?? "" };
    case "logs":
      return { label: "logs", title: event.service };
    case "readFile":
      return { label: "file", title: event.path };
    case "helper":
      return { label: "helper", title: `${event.service}.${event.name}(${list(event.args)})` };
    case "assertion":
      return { label: "expect", title: event.matcher };
    default:
      return { label: (event as { kind: string }).kind, title: "" };
  }
}

function status(code: number | null): Pick<Headline, "result" | "isBad"> {
  return code === null ? {} : { result: String(code), isBad: code >= 400 };
}

function exit(code: number | null): Pick<Headline, "result" | "isBad"> {
  return code === null ? {} : { result: `exit ${code}`, isBad: code !== 0 };
}

export function list(values: JsonValue[]): string {
  return values.map((value) => JSON.stringify(value)).join(", ");
}
