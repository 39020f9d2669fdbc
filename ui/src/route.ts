/** The address: `#test=<id>&event=<seq>`, or `#run`. */

import { useLayoutEffect, useState } from "preact/hooks";

export interface Route {
  run: boolean;
  test: string | null;
  event: number | null;
}

export function linkTo(test: string, event?: number | null): string {
  return `#test=${encodeURIComponent(test)}${event ? `&event=${event}` : ""}`;
}

/** Moving among a test's events leaves no trail, so Back goes to the test before. */
export function goToEvent(test: string, event: number): void {
  history.replaceState(null, "", linkTo(test, event));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function goToTest(test: string): void {
  history.pushState(null, "", linkTo(test));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(read);
  useLayoutEffect(() => {
    const update = (): void => setRoute(read());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

function read(): Route {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { run: fields.has("run"), test: fields.get("test"), event: Number(fields.get("event")) || null };
}
