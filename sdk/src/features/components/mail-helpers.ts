/** `ctx.svc.<key>` of `mail()`. */

import type { MaybeWrapped } from "../../core/provenance/types";
import type { Input } from "../../core/source/input";
import { formatInline } from "../../core/timeline/format";
import { readTimeout } from "../../core/waiting";
import {
  argument,
  helperOp,
  quietFetch,
  type Result,
  unreachable,
  type WaitOptions,
  waitUntil,
} from "./helper";
import { findLinks } from "./links";

export interface MailMessage {
  id: string;
  /** Addresses come without their display names. */
  from: string;
  to: string[];
  cc: string[];
  bcc: string[];
  replyTo: string[];
  subject: string;
  text: string;
  html: string;
  links: string[];
  attachments: { name: string; contentType: string; size: number }[];
}

type Pattern = MaybeWrapped<string> | RegExp;

export interface MailFilter {
  /** A whole address among To, Cc and Bcc, in any case. */
  to?: Pattern;
  from?: Pattern;
  /** A part of the subject. */
  subject?: Pattern;
  /** A part of the text or of the HTML. */
  body?: Pattern;
}

export interface MailHelpers {
  /** The oldest message that matches, and that no earlier `waitFor` gave. */
  waitFor(filter?: MailFilter, options?: WaitOptions): Result<MailMessage>;
  /** Those that match now, oldest first. */
  list(filter?: MailFilter): Result<MailMessage[]>;
  /** Deletes every message. */
  clear(): Promise<void>;
  url: string;
}

type Mailbox = { Address: string };

interface Stored extends Record<"To" | "Cc" | "Bcc" | "ReplyTo", Mailbox[] | null> {
  ID: string;
  From: Mailbox | null;
  Subject: string;
  Text: string;
  HTML: string;
  Attachments: { FileName: string; ContentType: string; Size: number }[] | null;
}

const SHOWN = 10;

export function mailHelpers(service: string, api: string, url: string): MailHelpers {
  /** Without this, a test that asks for a second message would be given its parent's. */
  const given = new Set<string>();
  /** As JSON, so that a test which edits a message changes only its own copy. */
  const known = new Map<string, string>();

  const call = async (method: string, path: string): Promise<string> => {
    const response = await quietFetch(`${api}/api/v1/${path}`, { method }).catch(unreachable(service));
    const text = await response.text();
    if (!response.ok) throw new Error(`service "${service}" answered ${response.status}: ${text.trim()}`);
    return text;
  };
  const inbox = async (): Promise<MailMessage[]> => {
    const newestFirst: Stored[] = JSON.parse(await call("GET", "messages?limit=0")).messages;
    const messages: MailMessage[] = [];
    for (const { ID } of newestFirst.reverse()) {
      const json = known.get(ID) ?? JSON.stringify(toMessage(JSON.parse(await call("GET", `message/${ID}`))));
      known.set(ID, json);
      messages.push(JSON.parse(json));
    }
    return messages;
  };

  return {
    url,
    waitFor(filter = {}, options = {}) {
      const { matches, shown } = readFilter(argument("the filter of waitFor", filter));
      const timeout = readTimeout("waitFor", options);
      let messages: MailMessage[] = [];
      const probe = async (): Promise<MailMessage | undefined> => {
        messages = await inbox();
        const found = messages.find((message) => !given.has(message.id) && matches(message));
        if (found) given.add(found.id);
        return found;
      };
      const complaint = (): string =>
        [
          `no new message for ${formatInline(shown)} came to "${service}" within ${timeout} ms`,
          messages.length === 0 ? "it has no messages" : "its latest messages:",
          ...messages.slice(-SHOWN).map((message) => {
            const note = given.has(message.id) ? " (an earlier waitFor gave it)" : "";
            return `  ${JSON.stringify(message.subject)} to ${recipients(message).join(", ")}${note}`;
          }),
        ].join("\n");
      return helperOp(service, "waitFor", [shown], () => waitUntil(timeout, probe, complaint));
    },
    list(filter = {}) {
      const { matches, shown } = readFilter(argument("the filter of list", filter));
      return helperOp(service, "list", [shown], async () => (await inbox()).filter(matches));
    },
    clear: () =>
      helperOp(service, "clear", [], async () => {
        await call("DELETE", "messages");
        known.clear();
      }),
  };
}

function toMessage(stored: Stored): MailMessage {
  const addresses = (list: Mailbox[] | null): string[] => (list ?? []).map(({ Address }) => Address);
  const text = stored.Text.replaceAll("\r\n", "\n");
  return {
    id: stored.ID,
    from: stored.From?.Address ?? "",
    to: addresses(stored.To),
    cc: addresses(stored.Cc),
    bcc: addresses(stored.Bcc),
    replyTo: addresses(stored.ReplyTo),
    subject: stored.Subject,
    text,
    html: stored.HTML,
    links: findLinks(stored.HTML, text),
    attachments: (stored.Attachments ?? []).map(({ FileName, ContentType, Size }) => ({
      name: FileName,
      contentType: ContentType,
      size: Size,
    })),
  };
}

function recipients({ to, cc, bcc }: MailMessage): string[] {
  return [...to, ...cc, ...bcc];
}

const TEXTS: Record<keyof MailFilter, (message: MailMessage) => string[]> = {
  to: recipients,
  from: ({ from }) => [from],
  subject: ({ subject }) => [subject],
  body: ({ text, html }) => [text, html],
};

function readFilter(filter: Input): { matches: (message: MailMessage) => boolean; shown: object } {
  const fields = filter.fields(Object.keys(TEXTS), { text: "body", html: "body" }).entries();
  const tests = fields.map(([name, field]) => {
    const fits = readPattern(field, name === "to" || name === "from");
    return (message: MailMessage) => TEXTS[name as keyof MailFilter](message).some(fits);
  });
  return {
    matches: (message) => tests.every((test) => test(message)),
    shown: Object.fromEntries(fields.map(([name, { value }]) => [name, String(value)])),
  };
}

function readPattern(field: Input, isAddress: boolean): (text: string) => boolean {
  const { value } = field;
  if (value instanceof RegExp) return (text) => text.search(value) >= 0;
  // If it meant "any", a typo in `to: user.emial` would match somebody else's message.
  if (value === undefined) field.fail("is undefined", "give a string, or leave the field out");
  if (typeof value !== "string") field.expected("a string or a regular expression");
  const wanted = field.string();
  return (text) => (isAddress ? text.toLowerCase() === wanted.toLowerCase() : text.includes(wanted));
}
