/** How a service starts and ends, beyond its command and its ready check. */

export interface Lifecycle {
  /** Its `ports` are only those that it may listen on. */
  optionalPorts?: boolean;
  /** It may end with 0, unless it has listened on a port or passed its check. */
  mayFinish?: boolean;
  /** Those of `dependsOn` that it stops waiting for once they stand still or have crashed. */
  looseDependencies?: readonly string[];
  /** Starts it again if it ends during the boot. Later, its end fails the test. */
  restart?: "on-failure" | "always";
  maxRestarts?: number;
  /** The options of a HEALTHCHECK, for an `exec` check or the image's. */
  healthTimes?: {
    intervalSecs?: number;
    timeoutSecs?: number;
    startPeriodSecs?: number;
    startIntervalSecs?: number;
    retries?: number;
  };
  /** Run in the service as soon as it has started. */
  postStart?: readonly Hook[];
  /** Run in the service before `stopService` or `restartService` stops it. */
  preStop?: readonly Hook[];
  /** How it gets a changed file for the provisional answer of `--watch`. By default it is restarted. */
  watch?: readonly WatchRule[];
}

/** As in Compose's `develop.watch`. */
export interface WatchRule {
  /** A file or folder, from the project's root. */
  path: string;
  action: "rebuild" | "restart" | "sync" | "sync+restart" | "sync+exec";
  /** Where `path` is in the service, for an action that syncs. */
  target?: string;
  /** Patterns as in .dockerignore, which start at `path`. */
  include?: readonly string[];
  ignore?: readonly string[];
  /** What `sync+exec` runs. */
  exec?: Hook;
}

export interface Hook {
  command: string | readonly string[];
  env?: Readonly<Record<string, string>>;
  user?: string;
  workdir?: string;
}
