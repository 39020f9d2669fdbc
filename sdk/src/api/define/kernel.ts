/** The kernel's names for capabilities, limits, signals and settings, and sizes as Docker writes them. */

import { suggest } from "../../core/source/problem";

const words = (text: string): string[] => text.split(/\s+/);

/** In the order of their numbers. */
export const CAPABILITIES = words(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
  LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
  SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE
  AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON
  BPF CHECKPOINT_RESTORE`);

export const DEFAULT_CAPABILITIES = words(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD
  NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT`);

/** The others act on the host, or would let a service reach it. */
export const GRANTABLE = [
  ...DEFAULT_CAPABILITIES,
  ...words(
    "DAC_READ_SEARCH IPC_LOCK IPC_OWNER LEASE NET_ADMIN NET_BROADCAST SYS_NICE SYS_PTRACE SYS_RESOURCE",
  ),
];

export function capabilityName(text: string): string {
  return text.toUpperCase().replace(/^CAP_/, "");
}

/** In the order of their numbers. */
export const ULIMITS = words(`cpu fsize data stack core rss nproc nofile memlock as locks sigpending msgqueue
  nice rtprio rttime`);

/** `read` gives each half of the limit that is written at `place`. -1 is no limit. */
export function checkUlimit(
  name: string,
  place: { fail(complaint: string, help: string | null): never },
  read: (half: "soft" | "hard") => number,
): { soft: number; hard: number } {
  if (!ULIMITS.includes(name)) place.fail("is no limit", suggest(name, ULIMITS, "limits"));
  const [soft, hard] = [read("soft"), read("hard")];
  if (hard >= 0 && (soft < 0 || soft > hard)) place.fail("has soft above hard", "lower soft, or raise hard");
  return { soft, hard };
}

const SIGNALS = words(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT
  STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`);

export function isSignal(text: string): boolean {
  const name = text.toUpperCase().replace(/^SIG/, "");
  const isRealTime = /^(RTMIN(\+([1-9]|1[0-5]))?|RTMAX(-([1-9]|1[0-4]))?)$/.test(name);
  return SIGNALS.includes(name) || isRealTime || (/^[1-9]\d?$/.test(text) && Number(text) <= 64);
}

/** Whether each container has the setting for itself. */
export function isOwnSysctl(name: string): boolean {
  const kernel = /^kernel\.(msgmax|msgmnb|msgmni|sem|shmall|shmmax|shmmni|shm_rmid_forced|domainname)$/;
  return kernel.test(name) || /^(net|fs\.mqueue)(\.[\w-]+)+$/.test(name);
}

export const SIZE = `a size such as "512m"`;

/** Undefined if it is no size. */
export function parseSize(text: string): number | undefined {
  const [, count, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmgtp])(?:i?b)?|b)?$/i.exec(text) ?? [];
  const bytes = Math.floor(Number(count) * 1024 ** (unit ? "kmgtp".indexOf(unit.toLowerCase()) + 1 : 0));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

export const CPUSET = `a list of processors such as "0-1,3"`;

/** Undefined if it is no such list. */
export function parseCpuset(text: string): number[] | undefined {
  const found = new Set<number>();
  for (const part of text.split(",")) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part.trim()) ?? [];
    if (!(Number(first) <= Number(last) && Number(last) < 1024)) return undefined;
    for (let cpu = Number(first); cpu <= Number(last); cpu++) found.add(cpu);
  }
  return [...found].sort((a, b) => a - b);
}

/** The kernel holds 64 bytes of one. */
export function isHostName(text: string): boolean {
  return /^[\w.-]{1,64}$/.test(text);
}
