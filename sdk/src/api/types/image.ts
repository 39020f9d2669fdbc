/** Where a service's image comes from, as types. */

export type Image =
  | { type: "registry"; reference: string; pull?: Pull }
  /** A tar file of the project with one image, from `docker save` or in OCI's layout. */
  | { type: "archive"; path: string }
  | ({ type: "dockerfile"; content: string; path?: never } & BuildOptions)
  | ({ type: "dockerfile"; path: string; content?: never } & BuildOptions);

/** Default: only if neither your Docker nor the cache has the image. */
export type Pull = "always" | "never" | { afterSecs: number };

export interface BuildOptions {
  /** A folder of the project. Default: its root. */
  context?: string;
  /** More ignore patterns, applied after those of `.dockerignore`. */
  exclude?: readonly string[];
  args?: Readonly<Record<string, string>>;
  target?: string;
  /** For `RUN --mount=type=secret,id=<key>`. */
  secrets?: Readonly<Record<string, BuildSecret>>;
  /** What a name in `FROM` or `--from` stands for: a folder of the project, or an image. */
  contexts?: Readonly<Record<string, string | Image>>;
  /** The project's own images by their tags. Builds among them can start from each other. */
  tagged?: Readonly<Record<string, Image>>;
  /** For the images that it starts from. */
  pull?: Pull;
  /** Builds in every run without cached steps: all stages, or those named. */
  noCache?: boolean | readonly string[];
  /** Steps reach no network. */
  offline?: boolean;
  /** Steps are on the host's network, in place of one of their own. */
  hostNetwork?: boolean;
  /** Addresses by name, for its steps. */
  extraHosts?: Readonly<Record<string, string | readonly string[]>>;
  /** In bytes. */
  shmSize?: number;
  /** -1 is no limit. */
  ulimits?: Readonly<Record<string, number | { soft: number; hard: number }>>;
}

/** Where a secret is: in a variable of the host, or in a file of the project. */
export type BuildSecret = { env: string; file?: never } | { file: string; env?: never };
