/** The type of the `forkspec` fixture. It imports nothing, so that any project can use it. */

export interface ExecOptions {
  env?: Readonly<Record<string, string>>;
  user?: string;
  workdir?: string;
  stdin?: string;
  /** In milliseconds. */
  timeout?: number;
}

/** A template tag. Each `${value}` is bound as a parameter, never pasted into the query. */
export type Sql = <Row = Record<string, unknown>>(
  query: TemplateStringsArray,
  ...parameters: unknown[]
) => Promise<Row[]>;

/** Helpers run in the fork, so each is asynchronous, and a field is read by calling it. */
export type Remote<Helpers> = {
  readonly [Name in keyof Helpers]: Name extends "sql"
    ? Sql
    : Helpers[Name] extends (...args: infer Args) => infer Result
      ? (...args: Args) => Promise<Awaited<Result>>
      : () => Promise<Helpers[Name]>;
};

// biome-ignore lint/suspicious/noExplicitAny: helpers that nobody has described take and give anything
type Undescribed = Record<string, any>;

/** `Services` and `Fakes` may map each key to its helpers. */
export interface Forkspec<Services = unknown, Fakes = unknown> {
  /** On the environment's only Postgres or MySQL. With several, use `svc.<key>.sql`. */
  readonly sql: Sql;
  /** Runs a command in a service. An exit code other than 0 is a result, not an error. */
  exec(
    service: string,
    command: string | readonly string[],
    options?: ExecOptions,
  ): Promise<{ stdout: string; stderr: string; exitCode: number }>;
  /** What the service has written since it started. */
  logs(service: string): Promise<string>;
  readonly svc: unknown extends Services
    ? Undescribed
    : { readonly [Key in keyof Services]: Remote<Services[Key]> };
  readonly fakes: unknown extends Fakes ? Undescribed : { readonly [Key in keyof Fakes]: Remote<Fakes[Key]> };
  stopService(service: string): Promise<void>;
  restartService(service: string): Promise<void>;
  readonly network: {
    /** Nothing passes between two services, or a service and a fake, until `heal`. */
    cut(a: string, b: string): Promise<void>;
    /** Mends every cut. */
    heal(): Promise<void>;
    heal(a: string, b: string): Promise<void>;
  };
  /** The clock of the whole fork, which this test's pages follow. It runs on after a move. */
  readonly clock: {
    /** As if all had slept for `"14d"`, `"1h30m"` or so many milliseconds: due timers fire once. */
    advance(duration: string | number): Promise<void>;
    /** Moves only the wall clock, in either direction. A string is ISO 8601 with a zone. No timer fires. */
    set(time: Date | string): Promise<void>;
    /** The test's own `Date` stays the host's. */
    now(): Promise<Date>;
  };
  /** Saves the whole environment until the test ends. `restore` goes back to it, as often as you like. */
  snapshot(): Promise<{ restore(): Promise<void> }>;
}
