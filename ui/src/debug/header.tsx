/** Where the test stands, and the button that resumes it. */

import type { DebugPhase, DebugState } from "../generated";
import { resume } from "./connection";

const WORDS: Record<DebugPhase, string> = {
  before: "Stopped before the test",
  running: "Running",
  paused: "Stopped at page.pause()",
  failed: "Stopped at the failure",
  ended: "Ended",
};

function standing({ phase, failure, targets }: DebugState, isOver: boolean): [tone: string, words: string] {
  if (phase === "ended") return failure === null ? ["passed", "Passed"] : ["failed", "Failed"];
  if (isOver) return ["ended", WORDS.ended];
  const stopped = targets.find(({ address, stopping }) => address.type === "inspector" && stopping > 0);
  return stopped ? ["paused", `A debugger has stopped ${stopped.name}`] : [phase, WORDS[phase]];
}

export function Header({ state, isOver }: { state: DebugState; isOver: boolean }) {
  const [tone, words] = standing(state, isOver);
  return (
    <header>
      <h1 class="one-line">{state.test}</h1>
      <span role="status" class={`phase ${tone}`}>
        {words}
      </span>
      <button
        type="button"
        class="primary"
        title="F8"
        disabled={isOver || state.phase === "running"}
        onClick={resume}
      >
        {state.phase === "failed" ? "End" : "Resume"}
      </button>
    </header>
  );
}
