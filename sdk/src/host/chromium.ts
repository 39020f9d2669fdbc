/** Makes each Chromium that this process starts trust the environment's CA. It reads no variable for that. */

import { ChildProcess } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";

const TRUSTED = "--ignore-certificate-errors-spki-list=";

export function trustInChromium(): void {
  const file = process.env.FORKSPEC_CA;
  if (!file) return;
  const prototype = ChildProcess.prototype as unknown as { spawn(options: { args?: string[] }): unknown };
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const { args = [] } = options;
    const at = args.findIndex((arg) => /^--remote-debugging-(pipe$|port=)/.test(arg));
    if (at > 0) {
      const key = new X509Certificate(readFileSync(file)).publicKey.export({ type: "spki", format: "der" });
      const own = createHash("sha256").update(key).digest("base64");
      const given = args.findIndex((arg) => arg.startsWith(TRUSTED));
      if (given < 0) args.splice(at, 0, TRUSTED + own);
      else args[given] += `,${own}`;
    }
    return spawn.call(this, options);
  };
}
