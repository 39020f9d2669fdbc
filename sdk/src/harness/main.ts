/** `main.ts <suite folder> <socket name> <environment file> <journal>`: runs the runner's jobs. */

import { watchTimers } from "../core/clock/timers";
import { watchCalls } from "../core/reads/calls";
import { openJournal } from "../core/reads/journal";
import { watchFetches } from "../features/coverage/fetched";

const [folder, socketName, environmentFile, journal] = process.argv.slice(2);
if (!folder || !socketName || !environmentFile || !journal) {
  console.error("usage: main.ts <suite folder> <socket name> <environment file> <journal>");
  process.exit(2);
}
watchTimers();
openJournal(journal, folder);
// In this order: the first static import of `node:fs` or `node:crypto` fixes its names for all.
watchCalls();
watchFetches();
(await import("./random")).replaceGenerators();
const { serve } = await import("./serve");
serve(folder, socketName, environmentFile);
