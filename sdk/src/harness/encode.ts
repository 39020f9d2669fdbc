import type { Discovery, FromHarness } from "../wire";

/** One line of JSON. The runner's parser refuses half a surrogate pair, which a cut can leave. */
export function encodeLine(message: Discovery | FromHarness): string {
  const json = JSON.stringify(message).replace(/\\(?:\\|ud[89a-f][\da-f]{2})/g, (sequence) =>
    sequence === "\\\\" ? sequence : "\ufffd",
  );
  return `${json}\n`;
}
