/** How a service is connected, as types. */

export interface NetworkFields {
  /** It reaches only the services that share one of these. Default: it is on all of them. */
  networks?: readonly string[] | Readonly<Record<string, NetworkMembership>>;
  /** Ports that answer at `localhost` for the tests and the browser. A number is published as itself. */
  publish?: readonly (number | PublishedPort)[];
  /** Names that only this service knows, each with the key of the service that it leads to. */
  links?: Readonly<Record<string, string>>;
  /** Lines of its /etc/hosts: each name's addresses. `"host-gateway"` is that of the tests. */
  extraHosts?: Readonly<Record<string, string | readonly string[]>>;
  /** Its /etc/resolv.conf. `servers` in the fork are asked for the names that forkspec doesn't know. */
  dns?: { servers?: readonly string[]; search?: readonly string[]; options?: readonly string[] };
  macAddress?: string;
  /** Runs this many containers, named `<key>-1`, `<key>-2` and so on. The key leads to them all. */
  replicas?: number;
}

/** What is said of the network itself, any one of its members may say. */
export interface NetworkMembership extends Addressing {
  /** Names on this network alone. Several services may have one. */
  aliases?: readonly string[];
  /** Gives the services that name the network IPv6 addresses too. */
  ipv6?: boolean | Addressing;
  /** A service that is only on internal networks reaches no fake and no allowed host, and publishes nothing. */
  internal?: boolean;
  /** With `false`, this service knows the other members only through its `links`. */
  names?: boolean;
}

/** In IPv4, or under `ipv6` in that. */
export interface Addressing {
  /** A fixed address. */
  address?: string;
  /** The network's, such as `"10.5.0.0/24"`. Default: one around its members' fixed addresses. */
  subnet?: string;
  /** The part of the subnet from which the other members get their addresses. */
  range?: string;
  /** The tests' address in the subnet. Default: its first free one. */
  gateway?: string;
}

export interface PublishedPort {
  /** At `localhost`. Of a range, from first to last, it takes the first that is free. */
  port: number | readonly [first: number, last: number];
  /** In the container. Default: `port`. */
  target?: number;
  /** The one address at which it answers, such as `"127.0.0.1"`. */
  address?: string;
}

/** A name or a wildcard, alone or with a port: `"*.example.com"`, `"db.example.com:5432"`. */
export type AllowedHost =
  | string
  | {
      hostname: string;
      /** Default: 80 and 443. */
      ports?: readonly number[];
      /** Where it leads, in place of a look-up. Only this can be the machine's own, as `"127.0.0.1"` is. */
      address?: string;
    };
