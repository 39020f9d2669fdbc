// Generated from crates/model by `UPDATE_WIRE=1 cargo test -p forkspec-model`.

export const API_VERSION = 1;
export const ENVIRONMENT_FILE = "/.forkspec/environment.json";
export const COVERAGE_LOG = "/.forkspec/coverage/log";
export const COVERAGE_UNWATCHED = "/.forkspec/coverage/unwatched";
export const FAKES_PORT = 7999;
export const HARNESS = "forkspec-harness";
export const EVENT_LIMIT = 2000;
export const CASSETTE_VERSION = 1;
export const CASSETTE_LARGEST_MB = 50;
export const CASSETTE_DEEPEST = 120;
export const DEBUG_CONTROL = "forkspec-debug-control";
export const DEBUG_VIEW = "forkspec-debug-view";
export const DEBUG_INSPECTOR = "forkspec-debug-inspector";

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]?: JsonValue } | null;

export type Location = {
/** Relative to the project's root. */
file: string,
/** From 1. */
line: number,
/** From 1. */
column: number,
/** The text of that line, so that reports need not read the project. */
text: string | null, };

export type Problem = {
/** One line that names the file, field or service. */
message: string, location: Location | null,
/** Evidence, such as a service's last output. An entry may span lines. */
details: Array<string>,
/** The fix. */
help: string | null, };

export type Environment = { name: string,
/** In the order of their definition. */
services: Array<Service>, fakes: Array<Fake>, allowedHosts: Array<AllowedHost>,
/** Names that are expected to fail, written as a route's is. */
blockedHosts: Array<string>, hasSetup: boolean,
/** The time at which it boots, in milliseconds since 1970. Without one, its clock is the host's. */
clockStart: number | null, };

export type Service = {
/** Its key in `services`, and its hostname. */
name: string, location: Location | null, image: ImageSource,
/** Replaces the image's ENTRYPOINT and, as in Docker, clears its CMD. */
entrypoint: Array<string> | null,
/** Replaces the image's CMD. */
command: Array<string> | null, env: { [key in string]?: string }, ports: Array<number>,
/** More names for its own address, written as a route's is. */
hostnames: Array<string>, routes: Array<Route>, network?: ServiceNetwork, dependsOn: Array<string>, readyCheck: ReadyCheck | null, readyTimeoutSecs: number | null, lifecycle: Lifecycle, container?: ContainerSettings, volumes: Array<Volume>, files: Array<File>, user: string | null, workdir: string | null, hasSetup: boolean,
/** Empty unless the service opts in. */
coverage: Array<Adapter>, };

export type Adapter = { "type": "node" } | { "type": "python" } | { "type": "ruby" } | { "type": "php" } | { "type": "go" } | { "type": "jvm" } | { "type": "browser" } | { "type": "reports", flush: Array<string> | null, };

export type ImageSource = { "type": "dockerfile" } & Build | { "type": "registry", reference: string,
/** None pulls it only if neither that Docker nor the cache has it. */
pull: Pull | null, } | { "type": "archive", path: string, };

export type Build = { dockerfile: Dockerfile,
/** A folder, relative to the project's root. */
context: string,
/** More ignore patterns, applied after the ignore file's. */
exclude: Array<string>, args: { [key in string]?: string }, target: string | null,
/** By the id that `RUN --mount=type=secret` gives. */
secrets: { [key in string]?: BuildSecret },
/** What these names stand for in FROM and `--from`, in place of an image or a stage. */
contexts: { [key in string]?: NamedContext },
/**
 * The project's own images by their tags, also for the builds among them and in `contexts`.
 * A build that names its own tag gets the registry's image.
 */
tagged: { [key in string]?: ImageSource },
/** For its bases. */
pull: Pull | null, steps: StepSettings, };

export type BuildSecret = { "env": string } | { "file": string };

export type NamedContext = { "folder": string } | { "image": ImageSource };

export type Pull = "never" | { "afterSecs": number };

export type StepSettings = { offline: boolean, hostNetwork?: boolean,
/** Addresses by name. */
extraHosts: { [key in string]?: Array<string> },
/** In bytes. */
shmSize: number | null,
/** `soft:hard` by name. */
ulimits: { [key in string]?: string },
/** The stages whose steps every run makes again. An empty list is all. */
noCache: Array<string> | null, };

export type Dockerfile = { "content": string } | { "path": string };

export type ReadyCheck = { "type": "http", port: number, path: string, } | { "type": "tcp", port: number, } | { "type": "exec", command: Array<string>, } | { "type": "log", pattern: string, } | { "type": "ports" } | { "type": "exit" };

export type Volume = {
/** A file or folder of the project, copied into the fork. */
source: string | null, target: string,
/** Services that give the same name share the volume. */
name: string | null,
/**
 * A path outside the project that it stands for, which must be missing or empty. It is
 * absolute, or starts at `~` or at the project's root.
 */
outside?: string,
/** The part of it that is mounted. */
subpath?: string, readOnly?: boolean,
/** Whether it stays without what the image has at the target. */
noCopy?: boolean,
/** As Docker's own volumes are: if no image has a folder at its target, only root may write. */
rootOwned?: boolean, };

export type File = { path: string, content: string, mode: number | null,
/** Written as a user is. Without one it is the service's user. */
owner?: string, };

export type Route = {
/** In lower case. `*.example.com` stands for every name below example.com. */
hostname: string,
/** Only requests at or below this path. It begins with a slash. */
path: string,
/** Whether the service gets the request without that path. */
stripPath: boolean, port: number, };

export type ContainerSettings = {
/** Whether a reaper is PID 1, with the service as its child. */
init: boolean, tty: boolean, stdinOpen: boolean, hostname: string | null, domainname: string | null, network: NetworkMode,
/** Of its root. Volumes say so for themselves. */
readOnly: boolean, tmpfs: Array<Tmpfs>, shmBytes: number | null, volumesFrom: Array<VolumesFrom>, memoryBytes: number | null, pidsLimit: number | null, cpus: number | null, cpuset: Array<number>, ulimits: Array<Ulimit>,
/** By the kernel's numbers, if they aren't Docker's default ones. */
capabilities: Array<number> | null, noNewPrivileges: boolean, sysctls: { [key in string]?: string },
/** Names or numbers. */
groupAdd: Array<string>, oomScoreAdj: number | null, stopSignal: string | null, stopGraceSecs: number | null, };

export type NetworkMode = { "type": "own" } | { "type": "none" } | { "type": "shared", with: string, };

export type Tmpfs = { target: string, bytes: number | null,
/** Without one it has that of the image's folder, or else 1777. */
mode: number | null, uid: number, gid: number, exec: boolean, readOnly: boolean, };

export type Ulimit = {
/** The kernel's number for it. */
resource: number, soft: number | null, hard: number | null, };

export type VolumesFrom = { service: string, readOnly: boolean, };

export type Lifecycle = {
/** Its `ports` are only those that it may listen on. */
optionalPorts: boolean,
/** It may end with 0, unless it has shown itself to be a server. */
mayFinish: boolean,
/** Those of `depends_on` that it stops waiting for once they stand still. */
looseDependencies: Array<string>,
/** Only during the boot. */
restart: Restart | null,
/** Docker's pace for its check. What is left out is the image's. */
healthTimes: HealthTimes | null, postStart: Array<Hook>, preStop: Array<Hook>,
/** Only for the provisional answers of `--watch`. */
watch?: Array<WatchRule>, };

export type Restart = {
/** Also after an exit with 0. */
always: boolean, most: number | null, };

export type HealthTimes = { intervalMs: number | null, timeoutMs: number | null, startPeriodMs: number | null, startIntervalMs: number | null, retries: number | null, };

export type Hook = { command: Array<string>, env: { [key in string]?: string }, user: string | null, workdir: string | null, };

export type WatchRule = {
/** A file or folder of the project. */
path: string, action: WatchAction,
/** Where `path` is in the service. Only an action that syncs has it. */
target: string | null,
/** Patterns as in .dockerignore, which start at `path`. */
include: Array<string>, ignore: Array<string>, exec: Hook | null, };

export type WatchAction = "rebuild" | "restart" | "sync" | "sync+restart" | "sync+exec";

export type ServiceNetwork = {
/** With none, it is on all of the environment's. */
networks: Array<Membership>, published: Array<PublishedPort>,
/** Names that only this service knows, each with the key of the one that it leads to. */
links: { [key in string]?: string }, extraHosts: Array<ExtraHost>,
/** Asked for the names that the fork doesn't know. */
dnsServers: Array<string>, dnsSearch: Array<string>, dnsOptions: Array<string>, macAddress: [number, number, number, number, number, number] | null,
/** The key that it shares with the other replicas. */
replicaOf: string | null, };

export type Membership = { network: string,
/** Names on this network alone. Several services may have one. */
aliases: Array<string>,
/** With this, the network has IPv6 as well. */
ipv6?: Addressing,
/** Whether the network has no way out. */
internal: boolean,
/** Whether members can look each other up, which they can't on Docker's default bridge. */
names: boolean, address: string | null, subnet: Subnet | null,
/** The part of the subnet from which members with no `address` get theirs. */
range: Subnet | null,
/** The tests' address in the subnet. */
gateway: string | null, };

export type Addressing = { address: string | null, subnet: Subnet | null,
/** The part of the subnet from which members with no `address` get theirs. */
range: Subnet | null,
/** The tests' address in the subnet. */
gateway: string | null, };

export type Subnet = {
/** Any of its addresses. On an interface, the interface's own. */
address: string, bits: number, };

export type PublishedPort = {
/** None for every address of the tests. */
address: string | null,
/** It takes the first of these that is free. */
ports: [number, number], target: number, };

export type ExtraHost = { hostname: string,
/** None for that of the tests. */
address: string | null, };

export type AllowedHost = {
/** Written as a route's is. */
hostname: string, ports: Array<number>,
/** Where it leads, in place of a look-up. Only this can be the machine's own or link-local. */
address: string | null, };

export type Fake = {
/** Its key in `fakes`. */
key: string, name: string, location: Location | null,
/** In lower case. `*.example.com` stands for every name below example.com. */
hostnames: Array<string>,
/** Null for a fake with a handler. */
replay: Replay | null, };

export type Replay = { mode: Mode,
/** Relative to the project's root. */
cassette: string,
/** Each secret's name, and the placeholder that the sandbox holds in its stead. */
secrets: { [key in string]?: string },
/** More names of fields and headers in which the upstream issues a token. */
tokens: Array<string>, matching: Matching, };

export type Matching = {
/** Names of parameters; `*` is all. */
ignoreQuery: Array<string>,
/** Names of JSON or form fields, at any depth; `*` is the whole body. */
ignoreBody: Array<string>,
/** Paths in which a `*` stands for any one segment. */
paths: Array<string>,
/** Request headers that count, in lower case. */
headers: Array<string>, };

export type Mode = "auto" | "record" | "replay";

export type UpstreamRequest = {
/** The fake's key. */
fake: string, method: string, url: string, headers: Array<[string, string]>, bodyBase64: string,
/** How many matching calls this fork has made before. */
position: number, };

export type UpstreamResponse = { status: number, headers: Array<[string, string]>, bodyBase64: string, };

export type AttachmentKind = "replay" | "cast" | "screenshot" | "accessibility" | "console" | "requests" | "comparison" | "attached";

export type Discovery = { "suite": Suite } | { "problem": Problem };

export type Suite = { environment: Environment,
/** In the order of their definition, so a parent comes before its children. */
tests: Array<TestDefinition>,
/** A digest of the text of every setup, and of the options of every component. */
setupCode: string,
/** For each service whose setup runs none of the suite's own code, a digest of that setup. */
builtInSetups: { [key in string]?: string },
/** For each module of the project that was loaded, the project's files that it imports directly. */
imports: { [key in string]?: Array<string> },
/** Files to keep secret even if no service names them: those of a compose file's other builds. */
secretFiles: Array<string>, warnings: Array<Problem>, };

export type TestDefinition = { name: string,
/** The enclosing groups, outermost first. */
group: Array<string>,
/** An index into the suite's tests. */
parent: number | null,
/** The module whose import defines this test, relative to the project's root. */
module: string, location: Location | null, timeoutMs: number | null, retries: number | null, skip: boolean, only: boolean, fails: boolean, always: boolean, tags: Array<string>, };

export type Detail = { "kind": "http", method: string, url: string, requestHeaders: Array<[string, string]>, requestBody: Text | null, status: number | null, responseHeaders: Array<[string, string]>, responseBody: Text | null, } | { "kind": "fake", fake: string,
/** The service that called. Null for the test or its browser. */
caller: string | null, method: string, url: string, requestHeaders: Array<[string, string]>, requestBody: Text | null, status: number | null, responseHeaders: Array<[string, string]>, responseBody: Text | null, } | { "kind": "control", action: string, services: Array<string>, } | { "kind": "clock",
/** `advance` or `set`. */
action: string,
/** The duration or the time, as it was written. */
argument: string, from: string, to: string,
/** How far the timers have come, which is 0 for `set`. */
sleptMs: number, } | { "kind": "browser", session: string,
/** The method, such as `click`, or the retrying matcher. */
action: string,
/** The locator, as Playwright prints it. */
target: string | null, args: Array<JsonValue>,
/** The page's address afterwards. */
url: string | null, value: Text | null, } | { "kind": "terminal", service: string,
/** The name of its attachment. */
terminal: string,
/** `run`, `open`, `type`, `press`, `screen`, `waitFor` and the like. */
action: string, input: string | null, screen: Text | null, exitCode: number | null, } | { "kind": "sql", service: string, query: string, params: Array<JsonValue>,
/** The first rows; `rowCount` counts all that were returned or changed. */
rows: Array<JsonValue>, rowCount: number | null, } | { "kind": "exec", service: string, command: string, exitCode: number | null, stdout: Text | null, stderr: Text | null, } | { "kind": "poll", label: string, attempts: number, value: Text | null, } | { "kind": "step", label: string, } | { "kind": "traffic",
/** What it found, in a few words. */
counts: string | null,
/** A line for each sort of call, the most frequent first. */
summary: Text | null, } | { "kind": "logs", service: string, output: Text | null, } | { "kind": "readFile", path: string, content: Text | null, } | { "kind": "helper", service: string, name: string, args: Array<JsonValue>, value: Text | null, } | { "kind": "assertion",
/** As written: `toBe`, `not.toContain`, `assert.equal`. */
matcher: string, passed: boolean,
/** The user's own words, from `expect(value, message)` or `expectRaw`. */
message: string | null,
/** The op that produced the value. */
sourceSeq: number | null,
/** What was read from that op's result. */
path: Array<string>, expected: string | null, actual: string | null, };

export type Text = { text: string,
/** Whether `text` is only the beginning. */
truncated: boolean, };

export type Failure = { message: string,
/** The innermost line of the user's own code. */
location: Location | null,
/** The user's frames, one a line. */
stack: string | null,
/** The text of each frame's line but the first, if there are several. */
callers?: Array<string>,
/** Printed values, laid out over lines so that they can be compared. */
expected: string | null, actual: string | null,
/** The failed assertion, or the op that threw or never ended. */
seq: number | null,
/** The attempt's other failures, which are those of `expect.soft`, in order. */
others?: Array<Failure>, };

export type Traffic = {
/** In the order in which they began. */
exchanges: Array<Exchange>, unread: Array<Unread>,
/** Each says which limit was reached, and so what is missing. */
gaps: Array<string>, };

export type Call = { "kind": "http", method: string, url: string, requestBody: Text | null, status: number | null, responseBody: Text | null, } | { "kind": "sql", query: string, params: Array<string | null>,
/** How many were returned or changed. */
rows: number | null, } | { "kind": "redis",
/** Its name, in capitals, and its arguments. */
command: Array<string>, reply: string | null,
/** How many items the reply has, if it is a list. */
rows: number | null, } | { "kind": "connect", port: number, };

export type Unread = { from: string | null, to: string, port: number, why: WhyUnread, bytes: number, };

export type WhyUnread = "encrypted" | "encryptedSql" | "compressedSql" | "http2" | "garbled" | "webSocket" | "udp" | "unknown";

export type ToHarness = { "type": "setup", job: number, service: string | null, } | { "type": "load", job: number, } | { "type": "test", job: number, module: string, group: Array<string>, name: string, fails: boolean, update: UpdateMode | null, } | { "type": "eval", job: number, code: string, } | { "type": "abandon", job: number, } | { "type": "invoke", job: number, path: Array<string>, args: Array<JsonValue>, } | { "type": "settle", job: number, } | { "type": "record", job: number, fakes: Array<string>, } | { "type": "debug", job: number, module: string, project: string, } | { "type": "reply", call: number, reply: Reply, };

export type FromHarness = { "type": "event", event: Event, } | { "type": "attachment", kind: AttachmentKind, name: string, base64: string, } | { "type": "repetition", kind: AttachmentKind, name: string, start: number, length: number, } | { "type": "credential", name: string, value: string, } | { "type": "shown", name: string, texts: [Array<ShownText>, Array<ShownText>], } | { "type": "softFailure", failure: Failure, } | { "type": "golden", update: GoldenUpdate, } | { "type": "value", printed: string, json: JsonValue, } | { "type": "call", call: number, request: Request, } | { "type": "done", job: number, failure: JobFailure | null, };

export type JobFailure = { kind: FailureKind,
/** Whether its message already says how to fix it. */
hasHelp: boolean, message: string,
/** The innermost line of the user's own code. */
location: Location | null,
/** The user's frames, one a line. */
stack: string | null,
/** The text of each frame's line but the first, if there are several. */
callers?: Array<string>,
/** Printed values, laid out over lines so that they can be compared. */
expected: string | null, actual: string | null,
/** The failed assertion, or the op that threw or never ended. */
seq: number | null,
/** The attempt's other failures, which are those of `expect.soft`, in order. */
others?: Array<Failure>, };

export type FailureKind = "ordinary" | "misuse";

export type ShownText = { text: string,
/** Left, top, right and bottom, as fractions of the picture. */
area: [number, number, number, number], };

export type UpdateMode = "missing" | "changed" | "all";

export type GoldenUpdate = {
/** Relative to the project's root. */
path: string,
/** The matcher's. */
location: Location | null, content: GoldenContent, };

export type GoldenContent = { "type": "picture", base64: string, shown: [Array<ShownText>, Array<ShownText>], } | { "type": "tree", yaml: string,
/** The same without patterns, whose escapes could hide a secret from the search. */
plain: string,
/** If `path` is a module: the first byte of the string to replace, and the one after its last. */
inline: [number, number] | null, };

export type Request = { "type": "exec", service: string, command: Array<string>, env: { [key in string]?: string }, user: string | null, workdir: string | null, stdin: string | null, timeoutMs: number | null, } | { "type": "logs", service: string, } | { "type": "startService", service: Service, } | { "type": "stopService", service: string, } | { "type": "restartService", service: string, } | { "type": "cuts", pairs: Array<[string, string]>, } | { "type": "advanceClock", ms: number, } | { "type": "setClock", ms: number, } | { "type": "markTraffic" } | { "type": "traffic", since: number | null, from: string | null, to: string | null, allowGaps: boolean, } | { "type": "origins" } | { "type": "upstream" } & UpstreamRequest | { "type": "openTerminal", service: string, command: Array<string>, env: { [key in string]?: string }, user: string | null, workdir: string | null, cols: number, rows: number, } | { "type": "useTerminal", service: string, terminal: number,
/** Columns and rows. */
resize: [number, number] | null, input: string | null,
/** Hangs up, as closing a terminal's window does. */
close: boolean, };

export type Reply = { "type": "exec", stdout: string, stderr: string, exitCode: number, } | { "type": "logs", output: string, } | { "type": "origins", origins: Array<string>, } | { "type": "markTraffic", mark: number, } | { "type": "traffic", traffic: Traffic, summary: string, } | { "type": "done" } | { "type": "upstream" } & UpstreamResponse | { "type": "terminal", terminal: number, outputBase64: string, exitCode: number | null, } | { "type": "error", message: string, };

export type ApiRequest = { "op": "hello", version: number,
/** Whether to act on the fork that the process has, instead of getting forks of its own. */
share: boolean, } | { "op": "fork", from: number | null,
/** Whether it is made only once it is used. */
lazy: boolean,
/** Names the shared setup that is about to run in it. */
setup: string | null, } | { "op": "snapshot",
/** Whether it outlives this connection. */
keep: boolean, inputs: HostInputs, } | { "op": "call", path: Array<string>, args: Array<JsonValue>, } | { "op": "release", snapshot: number | null, } | { "op": "select",
/** The ids of the tests that share each fork, in their order. */
groups: Array<Array<string>>,
/** Whatever else, besides files, their verdicts depend on. */
settings: string, } | { "op": "begin", test: string, name: string | null, } | { "op": "status" } | { "op": "clock" } | { "op": "check", failed: boolean,
/** Whether no later test goes on in this fork. */
last: boolean, } | { "op": "end",
/** Null for a test that was skipped. */
passed: boolean | null, inputs: HostInputs, } | { "op": "doubt" };

export type HostInputs = {
/** Those whose content counts, whether or not they were opened. */
loaded: Array<string>,
/** Those that it looked for, perhaps in vain. */
looked: Array<string>,
/** Those that it loaded only for other tests. */
unused: Array<string>,
/** Why the inputs can't be known. */
unknown: string | null, };

export type Welcome = { version: number, project: string,
/** The snapshot that the connection starts from. */
snapshot: number,
/** Whether a fork that has been used can be snapshotted. */
canSnapshot: boolean, isolate: Isolation,
/** Names and wildcards. */
names: Array<string>,
/** At localhost. */
ports: Array<number>, };

export type Isolation = "auto" | "test" | "file";

export type ForkStatus = {
/** The connections, writes and calls since the fork was made or last snapshotted. */
uses: number,
/** Where connections are open that would not survive the fork, as `db:5432`. */
held: Array<string>, };

export type ForkClock = {
/** The fork's wall clock minus the host's. Null while it has the host's clock. */
offset: number | null,
/** The sum of the advances that this client's calls have made, in all its forks. */
slept: number, };

export type Findings = {
/** Why the test has failed, whatever it saw itself. */
failure: string | null,
/** After a failure: each service's name, and what it wrote during the test. */
logs: Array<[string, string]>,
/** After a failure: the command that enters its end state. */
shell: string | null, };

export type JournalLine = { "file": string } | { "listing": string } | { "status": string } | { "times": string } | "everything" | { "boot": JournalLine } | { "attached": string } | { "booted": OwnCode | null };

export type OwnCode = {
/** Such as `the environment's setup`. */
what: string,
/** The files that this harness can import again. */
fakeFiles: Array<string>, };

export type CheckReport = {
/** How many of the user's modules were checked. */
files: number, findings: Array<CheckFinding>,
/** Each path of the project that the result depends on, whether or not it exists. */
read: Array<string>, };

export type CheckFinding = { rule: CheckRule,
/** One line that names the file, field or service. */
message: string, location: Location | null,
/** Evidence, such as a service's last output. An entry may span lines. */
details: Array<string>,
/** The fix. */
help: string | null, };

export type CheckRule = "type" | "await";

export type CoverageRecord = { type: CoverageRecordKind, pid: number, thread: number, why: string | null,
/** What the image lacks for coverage by function. Nothing is missed without it. */
lacks: string | null,
/** Its thread runs nothing more. */
last: boolean, scripts: Array<ScriptRun>,
/** The browser's scripts, once for each time that a service sent one. */
served: Array<ScriptRun>,
/** And once for each time that a service answered that one had not changed. */
confirmed: Array<ScriptRun>,
/** Files that were read other than to load them, and how often. */
texts: Array<[string, number]>,
/** A file that is about to be loaded. */
loads: string | null, file: string | null,
/** A line of `file`. */
ran: number | null,
/** Lines of `file`, and how often each ran. */
hits: Array<[number, number]>,
/** Any part of `file` may have run. */
whole: boolean,
/** All the lines of `file` that can run. */
all: Array<number> | null,
/** Names, lines and hits. */
functions: Array<[string, number, number]>, };

export type CoverageRecordKind = "start" | "expect" | "scripts" | "lines" | "open" | "request" | "unknown";

export type ScriptRun = { url: string,
/** Where its text is kept, if that is not the file at its URL. The name is the text's hash. */
source?: string, functions?: Array<V8Function>, whole?: boolean,
/** The functions whose text was asked for, in UTF-16 units. */
shown?: Array<[number, number]>, };

export type V8Function = { functionName: string,
/** The whole function, then the blocks in it that ran another number of times. */
ranges: Array<V8Range>, };

export type V8Range = { startOffset: number, endOffset: number, count: number, };

export type ToDebugged = { "type": "stop" } | { "type": "resume" } | { "type": "holdLimits", held: boolean, };

export type FromDebugged = { "type": "paused", location: Location | null, } | { "type": "hasPage", value: boolean, };

export type Event = {
/** From 1 in each test, in the order in which the events began. */
seq: number,
/** The step or poll that this event happened in. */
parentSeq: number | null,
/** Since the test began. */
startMs: number,
/** Null for an op that had not ended when its test did. */
durationMs: number | null, location: Location | null,
/** Why the op threw. */
error: string | null, } & Detail;

export type Exchange = { id: number,
/** The `seq` of the op that it goes under. */
op: number | null,
/** Whether it is that op's own request, as `ctx.fetch` makes one. */
isOp: boolean,
/** The request that its sender was answering, if that can be told. */
parent: number | null,
/** The first of its siblings that differs from it only in values, if that is another. */
like: number | null,
/** Null for the test or its browser. */
from: string | null, to: string,
/** Since the test began. */
startMs: number,
/** Null if it had not ended when the test did. */
durationMs: number | null, error: string | null,
/** Whether it has failed in a way that may explain a failed test. */
isFault: boolean, } & Call;
