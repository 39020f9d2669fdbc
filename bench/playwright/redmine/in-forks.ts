/** One run under `forkspec run`, in the host's network. */

import { mountScratch } from "../images";
import { PLAYWRIGHT, PLAYWRIGHT_ENV, readJob, writeResult } from "../job";

const { chromiumFolder, forkspec } = readJob<{ forkspec: string[] }>();
mountScratch(chromiumFolder);

const start = performance.now();
// Without sudo's variables, the command stays root, which this Chromium needs in order to start.
const settings = Object.entries(process.env).filter(([name]) => name.startsWith("FORKSPEC_"));
const child = Bun.spawn([...forkspec, "--", ...PLAYWRIGHT], {
  cwd: import.meta.dir,
  stdio: ["ignore", "inherit", "inherit"],
  env: { ...PLAYWRIGHT_ENV, ...Object.fromEntries(settings) },
});
process.on("SIGINT", () => child.kill("SIGINT"));
const status = await child.exited;
writeResult({ wallMs: performance.now() - start });
process.exit(status);
