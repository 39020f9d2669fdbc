/** `devices`: Playwright's presets for phones, tablets and desktops. */

import type * as pw from "playwright-core";
import { closest, SuiteError } from "../../core/source/problem";
import { playwright } from "./playwright";

/** What `await`, `JSON.stringify` and `expect` ask of any object. */
const PROBES = /^(then|toJSON|asymmetricMatch|\$\$typeof|__esModule)$/;

/** An unknown name throws, since spreading undefined would run the test on a desktop unnoticed. */
export const devices: typeof pw.devices = new Proxy({} as typeof pw.devices, {
  get(target, name) {
    if (typeof name === "symbol" || name in target || PROBES.test(name)) return Reflect.get(target, name);
    const all = playwright().devices;
    if (name in all) return all[name];
    const near = closest(name, Object.keys(all));
    const help = near ? `did you mean "${near}"?` : "Object.keys(devices) lists them";
    throw new SuiteError(`there is no device "${name}"`, help);
  },
  has: (_, name) => typeof name === "string" && name in playwright().devices,
  ownKeys: () => Object.keys(playwright().devices),
  getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(playwright().devices, name),
});
