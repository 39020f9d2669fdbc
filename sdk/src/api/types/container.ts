/** How a service's container differs from the plain one. The names follow Compose's. */

/** Bytes, or a text such as `"512m"` or `"1.5g"`, in powers of 1024. */
export type Size = number | string;

/** An empty folder in memory. */
export interface Tmpfs {
  target: string;
  size?: Size;
  /** `0o1777` or `"1777"`. Default: that of the image's folder, or else that. */
  mode?: number | string;
  uid?: number;
  gid?: number;
  /** Whether programs in it can be run. */
  exec?: boolean;
  readOnly?: boolean;
}

export interface ContainerOptions {
  /** Puts a process in front of the service that reaps orphans and passes signals on. */
  init?: boolean;
  /** Runs the service on a terminal. */
  tty?: boolean;
  /** Keeps its standard input open. */
  stdinOpen?: boolean;
  /** What `uname -n` gives. Default: its key. */
  hostname?: string;
  domainname?: string;
  /** Only loopback; the tests' own network; or another service's. The last two share 127.0.0.1. */
  networkMode?: "none" | "host" | { service: string };
  /** Makes its root read-only. Volumes and `tmpfs` stay writable. */
  readOnly?: boolean;
  tmpfs?: readonly (string | Tmpfs)[];
  /** Of `/dev/shm`. Default: no limit. */
  shmSize?: Size;
  /** Mounts all the volumes of these services too. */
  volumesFrom?: readonly (string | { service: string; readOnly?: boolean })[];
  /** Past it, its largest process is killed. */
  memoryLimit?: Size;
  /** Past this many processes and threads, it is killed. */
  pidsLimit?: number;
  /** What programs read as their share of processors. */
  cpus?: number;
  /** The processors that it runs on, such as `"0-1,3"`. */
  cpuset?: string;
  /** By names such as `nofile`. `-1` is no limit. */
  ulimits?: Readonly<Record<string, number | { soft: number; hard: number }>>;
  capAdd?: readonly string[];
  capDrop?: readonly string[];
  noNewPrivileges?: boolean;
  /** Only those that each container has for itself, such as `net.core.somaxconn`. */
  sysctls?: Readonly<Record<string, string | number>>;
  /** More groups for its user, by name or number. */
  groupAdd?: readonly (string | number)[];
  oomScoreAdj?: number;
  /** Default: the image's STOPSIGNAL, or else `SIGTERM`. */
  stopSignal?: string;
  /** How long it has after that signal. Default: 10. */
  stopGraceSecs?: number;
}
