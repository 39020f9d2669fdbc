/** An address for some bytes, for as long as a component shows them. */

import { useEffect, useMemo } from "preact/hooks";

/** Never give a `type` that a browser would run, such as HTML or SVG. */
export function useFileUrl(bytes: ArrayBuffer | undefined, type: string): string | undefined {
  const url = useMemo(() => bytes && URL.createObjectURL(new Blob([bytes], { type })), [bytes, type]);
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  return url;
}
