/** Talking to the runner. */

import type { CheckReport, Discovery, FromHarness, Reply, Request } from "./wire";

export type CallRunner = (request: Request) => Promise<Reply>;

/** Throws if the runner refuses. */
export async function askRunner<Type extends Request["type"]>(
  callRunner: CallRunner,
  request: Request & { type: Type },
): Promise<Extract<Reply, { type: Type }>> {
  const reply = await callRunner(request);
  if (reply.type === "error") throw new Error(reply.message);
  return reply as Extract<Reply, { type: Type }>;
}

/** One line of JSON. The runner's parser refuses half a surrogate pair, which a cut can leave. */
export function encodeLine(message: CheckReport | Discovery | FromHarness): string {
  const json = JSON.stringify(message).replace(/\\(?:\\|ud[89a-f][\da-f]{2})/g, (sequence) =>
    sequence === "\\\\" ? sequence : "\ufffd",
  );
  return `${json}\n`;
}
