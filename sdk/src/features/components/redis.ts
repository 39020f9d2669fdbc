/** `redis()`: a Redis server that keeps everything in memory. */

import { builtInHelpers } from "../../api/define/setups";
import type { ServiceContext } from "../../api/types/context";
import type { Service } from "../../api/types/environment";
import { type Addressable, type ComponentOptions, readServer, readSettings, withUrl } from "./options";
import { type RedisHelpers, redisHelpers } from "./redis-helpers";

export interface RedisOptions extends ComponentOptions {
  /** Default: none. */
  password?: string;
}

export type RedisService = Service<RedisHelpers> & Addressable;

/** No option goes into this, so that every suite shares one image. */
const DOCKERFILE = `FROM forkspec/debian
RUN export DEBIAN_FRONTEND=noninteractive \\
 && apt-get update \\
 && apt-get install -y --no-install-recommends redis-server \\
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
USER redis
WORKDIR /var/lib/redis
CMD ["redis-server"]
`;

const SETTINGS = { save: "", appendonly: "no", "protected-mode": "no" };

export function redis(options: RedisOptions = {}): RedisService {
  const { input, port, ownImage, passedOn } = readServer("redis", options, 6379, ["password", "settings"]);
  const password = input.get("password").optional((field) => field.string());
  const settings = Object.entries({
    ...SETTINGS,
    ...readSettings(input, "yes", "no"),
    ...(password !== null && { requirepass: password }),
    port,
  });
  const url = (host: string): string =>
    `redis://${password === null ? "" : `default:${encodeURIComponent(password)}@`}${host}:${port}`;

  const helpers = ({ service }: ServiceContext): RedisHelpers => redisHelpers(service, url(service));

  const service: Service<RedisHelpers> = {
    image: ownImage ?? { type: "dockerfile", content: DOCKERFILE, exclude: ["**"] },
    command: ["redis-server", ...settings.flatMap(([name, value]) => [`--${name}`, String(value)])],
    env: { ...(password !== null && { REDISCLI_AUTH: password }), ...options.env },
    ports: [port],
    // The port opens before a dump is loaded, and redis-cli exits with 0 on the LOADING error.
    readyCheck: { type: "exec", command: `redis-cli -h 127.0.0.1 -p ${port} ping | grep PONG` },
    ...passedOn,
    setup: options.setup,
    helpers: builtInHelpers(helpers, { port, password }),
  };
  return withUrl(service, url);
}
