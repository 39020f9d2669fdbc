/** `extra_hosts`, `dns`, `dns_search` and `dns_opt`. */

import { isIP } from "node:net";
import { ALIAS } from "../../api/define/network";
import type { NetworkFields } from "../../api/types/network";
import type { Field } from "./field";

export function readExtraHosts(field: Field): NetworkFields["extraHosts"] {
  const hosts = new Map<string, Set<string>>();
  const add = (name: string, addresses: string, place: Field): void => {
    for (const address of addresses.split(",").map((it) => it.trim().replace(/^\[(.*)\]$/, "$1"))) {
      // Docker writes the line as it is given, so spaces make several names.
      for (const one of name.trim().split(/\s+/)) {
        if (!/^[!-~]+$/.test(one) || !(address === "host-gateway" || isIP(address))) {
          place.fail("is no name with an address", `write "name=192.0.2.1" or "name=host-gateway"`);
        }
        if (ALIAS.test(one)) hosts.set(one, (hosts.get(one) ?? new Set<string>()).add(address));
      }
    }
  };
  if (field.value instanceof Map) {
    for (const [name, given] of field.entries())
      for (const one of given.oneOrMore()) add(name, one.text(), one);
  } else {
    for (const line of field.items()) {
      const [, name = "", address = ""] = /^(.*?)[=:](.*)$/.exec(line.text()) ?? [];
      add(name, address, line);
    }
  }
  return Object.fromEntries([...hosts].map(([name, addresses]) => [name, [...addresses]]));
}

export function readDns(servers: Field, search: Field, options: Field): NetworkFields["dns"] {
  const read = (field: Field, kind: string, isValid: (text: string) => unknown): string[] => {
    const given = field.oneOrMore().filter((it) => it.word() && it.value !== ".");
    return [...new Set(given.map((it) => (isValid(it.text()) ? it.text() : it.expected(kind))))];
  };
  return {
    servers: read(servers, "an IP address", isIP),
    search: read(search, "a domain", (text) => ALIAS.test(text)),
    options: read(options, "an option such as ndots:2", (text) => /^[!-~]+$/.test(text)),
  };
}
