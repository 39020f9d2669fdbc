/**
 * Comes before all else in the harness of `debug --inspect`. Bun gives source maps only to the modules
 * that it loads after its inspector has opened.
 */

import inspector from "node:inspector";
import { debugging } from "../../../core/debugging";

// Above the ports that the kernel hands out.
debugging.chromiumPort = 61222;
inspector.open(0, "127.0.0.1");
