/** `s3()`: MinIO, an object store that speaks S3. */

import { builtIn, builtInHelpers } from "../../api/define/setups";
import type { ServiceContext } from "../../api/types/context";
import type { Service } from "../../api/types/environment";
import type { Input } from "../../core/source/input";
import { type Addressable, byKey, readServer, type ServerOptions, withExtras } from "./options";
import { readBucket, type S3Helpers, s3Helpers } from "./s3-helpers";
import { REGION } from "./s3-signature";
import { UPSTREAM } from "./upstream";

export interface S3Options extends ServerOptions {
  /** Made before the services that depend on this one start. */
  buckets?: readonly string[];
  /** Default: `forkspec`. */
  accessKeyId?: string;
  /** Default: `forkspec-secret`. */
  secretAccessKey?: string;
}

export interface S3Access extends Addressable {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  /** The variables that point an AWS SDK at this service, given its key in `services`. */
  appEnv(key: string): Record<string, string>;
}

export type S3Service = Service<S3Helpers> & S3Access;

const OWN_OPTIONS = ["buckets", "accessKeyId", "secretAccessKey"];

export function s3(options: S3Options = {}): S3Service {
  const { input, port, ownImage, passedOn } = readServer("s3", options, 9000, OWN_OPTIONS);
  const buckets = new Set(input.get("buckets").list(readBucket));
  const keys = {
    accessKeyId: input.get("accessKeyId").optional(atLeast(3)) ?? "forkspec",
    secretAccessKey: input.get("secretAccessKey").optional(atLeast(8)) ?? "forkspec-secret",
  };
  const url = (host: string): string => `http://${host}:${port}`;
  const helpers = ({ service }: ServiceContext): S3Helpers =>
    s3Helpers(service, { url: url(service), ...keys });

  const setup = async (ctx: ServiceContext): Promise<void> => {
    for (const bucket of buckets) await helpers(ctx).createBucket(bucket);
    await options.setup?.(ctx);
  };

  const service: Service<S3Helpers> = {
    image: ownImage ?? { type: "registry", reference: UPSTREAM.minio },
    command: ["server", "/data", "--address", `:${port}`],
    env: {
      MINIO_ROOT_USER: keys.accessKeyId,
      MINIO_ROOT_PASSWORD: keys.secretAccessKey,
      MINIO_BROWSER: "off",
      MINIO_UPDATE: "off",
      ...options.env,
    },
    ports: [port],
    // Its `live` and `ready` paths answer 200 before it takes requests.
    readyCheck: { type: "http", port, path: "/minio/health/cluster" },
    ...passedOn,
    setup: builtIn(setup, { port, keys, buckets: [...buckets], setup: options.setup }),
    helpers: builtInHelpers(helpers, { port, keys }),
  };
  return withExtras(service, {
    ...keys,
    url: byKey("url", url),
    appEnv: byKey("appEnv", (host) => ({
      AWS_ENDPOINT_URL_S3: url(host),
      AWS_ACCESS_KEY_ID: keys.accessKeyId,
      AWS_SECRET_ACCESS_KEY: keys.secretAccessKey,
      AWS_REGION: REGION,
    })),
  });
}

function atLeast(length: number): (field: Input) => string {
  return (field) =>
    field.string().length >= length
      ? field.string()
      : field.fail("is too short for MinIO", `give ${length} characters or more`);
}
