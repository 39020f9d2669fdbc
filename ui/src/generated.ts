// Generated from crates/model by `UPDATE_WIRE=1 cargo test -p forkspec-model`.

import type { AttachmentKind, Event, Failure, JsonValue, Location, Problem, Traffic } from "../../sdk/src/core/wire";

export const EVENT_LIMIT = 2000;

export type RunRecord = { version: number, engine: EngineKind, environment: string | null, exitCode: number, durationMs: number,
/** Why the run could not be made. */
error: Problem | null, warnings: Array<Problem>, notes: Array<string>, timings: Array<Timing>,
/** Absent if the run did not find out. */
reach?: Reach | null, coverage?: Array<CoveredFile>,
/** Null outside a repository. */
git: Checkout | null,
/** Whether the run was completed, and left out no test but those that are marked `skip`. */
full: boolean, shard: Shard | null,
/** The ids of the failures that `--ignore-preexisting-failures` found at the merge base too. */
preexisting: Array<string>, tests: Array<TestRecord>, };

export type TestRecord = { id: string, name: string, group: Array<string>,
/** The parent's id. */
parent: string | null, location: Location | null, tags: Array<string>,
/** False for a test that `--filter` or another test's `only` leaves out. */
selected: boolean,
/** Why the test is known in advance not to run. */
skip: string | null,
/** Whether it is selected only because a descendant needs the state that it leaves. */
prerequisite: boolean,
/** The change that selects it, such as `src/cart.ts: total() changed`. */
because: string | null, status: Status,
/** Why the test is blocked or skipped, or that it failed as expected. */
reason: string | null, durationMs: number,
/** From the start of its restore until the test could start; null without a restore. */
forkMs: number | null, error: Failure | null,
/** The failures of the attempts before the last one. */
earlierErrors: Array<Failure>, events: Array<Event>, traffic?: Traffic,
/** What was written during a failed test, for each service that wrote anything. */
logs: Array<ServiceLog>,
/** The wall clock at the test's start, in milliseconds since 1970. */
startedAt: number | null,
/** The last lines that were written during the test, passed or failed, in order of time. */
lines: Array<LogLine>,
/** How many lines came before those. */
omittedLines: number, attachments: Array<Attachment>,
/** Names that were looked up during the test, and that nothing answers to. */
unknownHosts: Array<UnknownHost>,
/** The age of the stored state that its fork goes back to, if an earlier run made that. */
stateAgeMs: number | null,
/** What a failed test changed in the services' databases and files. */
changes?: Changes | null, };

export type EngineKind = "criu" | "replay";

export type Status = "passed" | "failed" | "flaky" | "blocked" | "skipped" | "unaffected" | "reused";

export type Timing = { step: Step, durationMs: number, };

export type Step = "boot" | "dump" | "restore" | "replay";

export type LogLine = {
/** Null for the test's own console output. */
service: string | null,
/** Since the test began. */
atMs: number, text: string, };

export type ServiceLog = {
/** Null for the test's own console output. */
service: string | null,
/** The last lines. */
lines: Array<string>,
/** How many lines came before those. */
omitted: number,
/** The errors among the omitted lines, each line with its number from 1. */
errors: Array<[number, string]>,
/** A plain file with all of them, relative to the project's root. */
path: string | null, };

export type Attachment = { kind: AttachmentKind,
/** A terminal's name or a browser session's. A session's later pages add ` (2)` and so on. */
name: string,
/** Relative to the project's root. */
path: string, };

export type UnknownHost = {
/** The service that asked. Null for the test or its browser. */
service: string | null, hostname: string,
/** Whether it is the name of a service with which that one shares no network. */
apart?: boolean, };

export type Checkout = { commit: string,
/** Whether the project's folder had no change or untracked file when the run began. */
clean: boolean,
/** A digest of the uncommitted changes to tracked files, if there were any. */
edits?: string | null, };

export type Shard = {
/** From 1. */
index: number, count: number,
/** For each shard, the ids of the tests that it has to run. Empty if the suite did not load. */
plan: Array<Array<string>>, files?: ShardFiles | null, };

export type ShardFiles = {
/** Those that every test depends on, so every shard must have the same. */
common: { [key in string]?: string },
/** Those that its own tests read. */
others: { [key in string]?: string },
/** What it wrote itself, which another shard in the same folder may find there. */
reports: Array<string>, };

export type Reach = {
/** Relative to the project's root. */
paths: Array<string>, };

export type CoveredFile = { path: string, boot: boolean, tests: Array<string>, functions: Array<CoveredFunction>, };

export type CoveredFunction = { name: string, line: number, boot: boolean, tests: Array<string>, };

export type DebugState = { test: string, phase: DebugPhase,
/** Where the test stands, while it does. */
location: Location | null,
/** The message of its failure. */
failure: string | null, hasPage: boolean, targets: Array<DebugTarget>, };

export type DebugPhase = "before" | "running" | "paused" | "failed" | "ended";

export type DebugTarget = {
/** "the test", a service, or a service and its port. */
name: string, address: DebugAddress,
/** How many debuggers are attached. */
attached: number,
/** How many of those have stopped it, or may have. */
stopping: number, };

export type DebugAddress = { "type": "inspector", path: string, } | { "type": "port", port: number, };

export type Changes = {
/** Null if nothing was compared. */
basis: ChangesBasis | null,
/** What a reader must know of the basis, or why there is none. */
caveat: string | null,
/** Whether every store was read and compared in full. */
complete: boolean,
/** Whether more time would have given more. */
outOfTime: boolean,
/** All that were found, changed or not. */
stores: Array<StoreChanges>, };

export type ChangesBasis = "exact" | "secondRun" | "remadeParent";

export type Change = "inserted" | "updated" | "deleted";

export type StoreKind = "postgres" | "mysql" | "sqlite" | "redis" | "other" | "files";

export type StoreChanges = { service: string, kind: StoreKind,
/** A database's name, number or path. Empty for files, and for a server as a whole. */
name: string,
/** Set if the database itself was made or dropped. */
change: Change | null, tables: Array<TableChanges>, keys: Array<KeyChange>, files: Array<FileChange>,
/** How many more keys or files have changed. */
omitted: number,
/** What was not compared, and why. */
unread: Array<string>, };

export type TableChanges = { name: string,
/** Set if the table itself was made or dropped. */
change: Change | null, schema: Array<SchemaChange>, columns: Array<string>,
/** The primary key. Without one, an update is a deletion and an insertion. */
key: Array<string>, inserted: number, updated: number, deleted: number,
/** The first of each of the three. */
rows: Array<RowChange>, };

export type SchemaChange = {
/** Such as `column email` or `index users_email`. */
name: string, before: string | null, after: string | null, };

export type RowChange = { change: Change,
/** Of an updated row, only the columns that changed. */
before: { [key in string]?: string | null }, after: { [key in string]?: string | null }, };

export type KeyChange = { change: Change, key: string, before: KeyState | null, after: KeyState | null, };

export type KeyState = {
/** As Redis's `TYPE` gives it. */
kind: string,
/** Of an updated collection, only the members that changed. */
value: JsonValue,
/** How many more members there are to show. */
omitted: number, expiresInMs: number | null, };

export type FileChange = { change: Change, path: string,
/** Such as `12 bytes, mode 644` or `link to /tmp`. */
before: string | null, after: string | null,
/** Those that differ, if it is text. */
lines: Array<LineChange>,
/** Why lines are missing. */
note: string | null, };

export type LineChange = { change: Change,
/** From 1, in the file that has the line. */
number: number, text: string, };
