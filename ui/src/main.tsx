/** Starts the viewer. */

import { render } from "preact";
import { App } from "./app";
import { readRun } from "./record";
import "@xterm/xterm/css/xterm.css";
import "./styles/base.css";
import "./styles/tree.css";
import "./styles/test.css";
import "./styles/coverage.css";
import "./styles/timeline.css";
import "./styles/payload.css";
import "./styles/traffic.css";
import "./styles/stage.css";

const root = document.getElementById("app") as HTMLElement;
root.replaceChildren();
readRun().then(
  (run) => render(<App run={run} />, root),
  (error: Error) => root.append(`This timeline could not be read: ${error.message}`),
);
