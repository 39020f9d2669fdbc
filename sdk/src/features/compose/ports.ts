/** `ports` and `expose`. */

import { isIP } from "node:net";
import type { PublishedPort } from "../../api/types/network";
import type { Field } from "./field";
import type { ComposeModel } from "./model";
import type { SelectedService } from "./select";

const PORT = { known: "target published host_ip protocol app_protocol mode name" };
const SHORT = /^(?:(?:\[(.*)\]:|(.*):)?([\d-]*):)?([\d-]+)(?:\/(tcp|udp|sctp))?$/i;

type Range = [first: number, last: number];

export interface PortMapping {
  address: string | undefined;
  /** Undefined where Docker would pick any port, which no test could know. */
  published: Range | undefined;
  target: Range;
  isTcp: boolean;
}

function parseRange(text: string): Range | undefined {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  const range: Range = [Number(first), Number(last)];
  return range[0] >= 1 && range[0] <= range[1] && range[1] <= 65535 ? range : undefined;
}

const size = ([first, last]: Range): number => last - first + 1;
const each = (range: Range): number[] => Array.from({ length: size(range) }, (_, at) => range[0] + at);

/** Undefined if it is no port. */
export function parsePort(text: string): PortMapping | undefined {
  const [, bracketed, address = bracketed, outer = "", inner = "", protocol = "tcp"] = SHORT.exec(text) ?? [];
  const [published, target] = [parseRange(outer), parseRange(inner)];
  if (!target || (!published && !/^0?$/.test(outer)) || (address && !isIP(address))) return undefined;
  if (published && size(target) > 1 && size(published) !== size(target)) return undefined;
  return { address: address || undefined, published, target, isTcp: protocol.toLowerCase() === "tcp" };
}

function readMappings(entries: Field[], key: string, { gaps }: ComposeModel): PortMapping[] {
  const read = (entry: Field): PortMapping => {
    const part = (name: string): string => entry.get(name).word() ?? "";
    if (entry.value instanceof Map) gaps.check(key, "ports.", entry, PORT);
    const outer = `${part("host_ip")}:${part("published")}:`.replace(/^::$|^:(?=\d+(-\d+)?:$)/, "");
    const text =
      entry.value instanceof Map
        ? `${outer}${entry.get("target").text()}/${part("protocol") || "tcp"}`
        : entry.text();
    return parsePort(text) ?? entry.fail(`is "${text}", which is no port`, `write "80" or "8080:80"`);
  };
  return entries.map(read).filter(({ isTcp }) => isTcp);
}

/** The TCP ports inside the container. UDP needs no declaring. */
export function readPorts({ key, field }: SelectedService, model: ComposeModel): number[] {
  const mappings = readMappings([...field.get("ports").items(), ...field.get("expose").items()], key, model);
  return [...new Set(mappings.flatMap(({ target }) => each(target)))];
}

/** An entry that a later file repeats counts once. */
export function readPublished({ key, field }: SelectedService, model: ComposeModel): PublishedPort[] {
  const mappings = readMappings(field.get("ports").items(), key, model);
  const all = mappings.flatMap(({ address, published, target }): PublishedPort[] => {
    if (!published) return [];
    if (size(published) !== size(target)) return [{ port: published, target: target[0], address }];
    return each(published).map((port, at) => ({ port, target: target[0] + at, address }));
  });
  const id = ({ port, target, address = "0.0.0.0" }: PublishedPort): string => `${address} ${port} ${target}`;
  const seen = new Set<string>();
  return all.filter((port) => !seen.has(id(port)) && seen.add(id(port)));
}
