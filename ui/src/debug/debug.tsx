/** Starts the page of `forkspec debug`. */

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { resume, useDebugState, useView } from "./connection";
import { Header } from "./header";
import { Screen } from "./screen";
import { Sidebar } from "./sidebar";
import { Toolbar } from "./toolbar";
import "../styles/base.css";
import "./debug.css";

function App() {
  const { state, isLost } = useDebugState();
  const view = useView();
  const [isPicking, setPicking] = useState(false);
  useEffect(() => {
    if (state) document.title = `${state.test} · forkspec debug`;
  }, [state?.test]);
  useEffect(() => addEventListener("keydown", ({ key }) => key === "Escape" && setPicking(false)), []);
  if (!state) return <p class="empty">{isLost ? "This debug run has ended." : "Connecting…"}</p>;

  const isOver = isLost || state.phase === "ended";
  return (
    <>
      <Header state={state} isOver={isOver} />
      <main inert={isOver}>
        {view.tabs.length > 0 ? (
          <>
            <Toolbar view={view} isPicking={isPicking} setPicking={setPicking} />
            <Screen key={view.shown} view={view} isPicking={isPicking} setPicking={setPicking} />
          </>
        ) : (
          <p class="empty">
            {state.hasPage && !view.isClosed ? (
              "Connecting to the page…"
            ) : (
              <>
                The test has no page open. One is shown here once it uses <code>ctx.browser()</code>.
              </>
            )}
          </p>
        )}
      </main>
      <Sidebar state={state} picked={view.picked} />
    </>
  );
}

if (matchMedia("(prefers-color-scheme: dark)").matches) document.documentElement.dataset.theme = "dark";
addEventListener("keydown", ({ key, repeat }) => key === "F8" && !repeat && resume());
render(<App />, document.getElementById("debug") as HTMLElement);
