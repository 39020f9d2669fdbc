/** The order of the services, where it makes a difference. */

import type { Service } from "../../api/types/environment";

/**
 * The first service to name a volume fills it from its image. In Compose that is the first to be
 * made, so a proxy that depends on an app gets the app's files. Other services keep their places.
 */
export function fillersFirst(services: ReadonlyMap<string, Service>): Map<string, Service> {
  const needed = (key: string): Set<string> => {
    const found = new Set(services.get(key)?.dependsOn);
    // A set's loop also visits what is added on the way.
    for (const other of found) for (const next of services.get(other)?.dependsOn ?? []) found.add(next);
    return found;
  };
  const volumes = (key: string): string[] =>
    (services.get(key)?.volumes ?? []).flatMap(({ name, source }) => (name && !source ? name : []));

  const [ordered, seen] = [new Map<string, Service>(), new Set<string>()];
  const place = (key: string): void => {
    const service = services.get(key);
    if (!service || seen.has(key)) return;
    seen.add(key);
    for (const other of needed(key)) {
      if (volumes(other).some((name) => volumes(key).includes(name))) place(other);
    }
    ordered.set(key, service);
  };
  for (const key of services.keys()) place(key);
  return ordered;
}
