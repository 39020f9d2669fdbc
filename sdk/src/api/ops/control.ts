/** Ops that change the environment itself. What they change forks with the test. */

import { unwrapDeep } from "../../core/provenance/unwrap";
import { askRunner } from "../../core/runner";
import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { op, type TimelineEntry } from "../../core/timeline/entry";
import { replicate } from "../define/network";
import { readService } from "../define/service";
import type { ControlContext } from "../types/context";
import type { Service } from "../types/environment";
import type { ServiceHelpers } from "../types/helpers";
import type { Services } from "./services";
import { Turns } from "./turns";

type Pair = [string, string];

function controlOp<T>(
  action: string,
  keys: string[],
  work: (entry: TimelineEntry) => Promise<T>,
): Promise<T> {
  return op(`${action}(${keys.join(", ")})`, { kind: "control", action, services: keys }, work);
}

export function controlOps(services: Services, fakes: readonly string[]): ControlContext {
  let cuts = new Map<string, Pair>();
  const turns = new Turns();

  /** Each request holds every cut, and the runner serves requests side by side, so they take turns. */
  const changeCuts = (action: string, keys: string[], edit: (next: typeof cuts) => void): Promise<void> =>
    controlOp(action, keys, (entry) =>
      turns.take(entry, async () => {
        const next = new Map(cuts);
        edit(next);
        await askRunner({ type: "cuts", pairs: [...next.values()] });
        cuts = next;
      }),
    );

  const change = (type: "stopService" | "restartService", key: string): Promise<void> => {
    const service = services.check(key);
    return controlOp(type, [key], async () => void (await askRunner({ type, service })));
  };

  const readPair = (a: unknown, b: unknown): Pair => {
    const pair: Pair = [services.check(a, fakes), services.check(b, fakes)];
    if (pair[0] === pair[1])
      throw new SuiteError(`"${pair[0]}" can't be cut off from itself`, "name two services");
    if (pair.every((key) => !services.has(key)))
      throw new SuiteError("both are fakes", "name a service and a fake");
    return pair;
  };
  const id = (pair: Pair): string => pair.toSorted().join(" ");

  return {
    startService<Helpers>(givenKey: string, service: Service<Helpers>): Promise<ServiceHelpers<Helpers>> {
      const key = Input.argument("the key of ctx.startService", unwrapDeep(givenKey)).string();
      if (services.has(key)) {
        throw new SuiteError(
          `there is already a service "${key}"`,
          "to start it again, use ctx.restartService",
        );
      }
      const location = callerLocation();
      const definition = Input.argument("ctx.startService", unwrapDeep(service), () => location);
      const replicas = replicate(
        readService(key, definition),
        unwrapDeep(service.replicas) as number | undefined,
      );
      return controlOp("startService", [key], async (entry) => {
        for (const replica of replicas) {
          await askRunner({ type: "startService", service: replica });
          for (const name of [key, replica.name]) if (!services.has(name)) services.add(name, service);
          await entry.enclose(() => service.setup?.(services.contextFor(replica.name)));
        }
        return (service.helpers && services.helpers[key]) as ServiceHelpers<Helpers>;
      });
    },
    stopService: (key) => change("stopService", key),
    restartService: (key) => change("restartService", key),
    network: {
      cut(a, b) {
        const pair = readPair(a, b);
        return changeCuts("cut", pair, (next) => next.set(id(pair), pair));
      },
      heal(a?: string, b?: string) {
        const pair = a === undefined && b === undefined ? null : readPair(a, b);
        return changeCuts("heal", pair ?? [], (next) => (pair ? next.delete(id(pair)) : next.clear()));
      },
    },
  };
}
