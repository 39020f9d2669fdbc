/** A harness with fakes, called as the gateway calls it. */

import { defer, Harness, IMAGE, project } from "./runner";

export function call(fake, url, init = {}) {
  const headers = {
    "x-forkspec-fake": fake,
    "x-forkspec-url": url,
    host: new URL(url).host,
    ...init.headers,
  };
  return fetch("http://127.0.0.1:7999/", { ...init, headers });
}

/** `fakes` begins on line 1. `tests` may use `call`. */
export function suiteWith(fakes, tests = "") {
  return `import { assert, defineEnvironment, defineFake, expect, replayFake } from "forkspec"; const fakes = ${fakes};
export const env = defineEnvironment({ name: "shop", services: { app: { image: ${IMAGE} } }, fakes });
${tests}
${call}
export default env.project();`;
}

export async function harnessWith(fakes, tests, files = {}) {
  const harness = await Harness.start(project({ "forkspec/index.ts": suiteWith(fakes, tests), ...files }));
  // The next harness needs the port.
  defer(() => {
    harness.child.kill(9);
    return harness.child.exited;
  });
  // This waits until the suite is loaded.
  await harness.setup();
  return harness;
}
