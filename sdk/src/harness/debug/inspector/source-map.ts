/** Bun's source map leads to a module as it was rewritten. This one leads on to the user's file. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { decode, encode } from "@jridgewell/sourcemap-codec";
import { attempt } from "../../../core/objects";
import { isRewritten } from "../../../core/rewrite/helpers";
import { rewrite } from "../../../core/rewrite/modules";
import { sourceColumn } from "../../../core/source/columns";
import { isUserFile, projectPath } from "../../../core/source/frames";

const INLINE = "data:application/json;base64,";

interface SourceMap {
  sources: string[];
  sourcesContent?: string[];
  mappings: string;
  /** Debuggers hide the frames of these sources. */
  ignoreList?: number[];
}

/** `path` is the script's in the harness, and `project` the project's root on the host. */
export function originalSourceMap(url: string, path: string, project: string): string {
  const map = url.startsWith(INLINE) && attempt(() => mend(url.slice(INLINE.length), path, project));
  return map ? INLINE + Buffer.from(JSON.stringify(map)).toBase64() : url;
}

function mend(base64: string, path: string, project: string): SourceMap {
  const map: SourceMap = JSON.parse(Buffer.from(base64, "base64").toString());
  if (!isUserFile(path)) return { ...map, sources: [pathToFileURL(path).href], ignoreList: [0] };
  const file = path.replace(/\?[^/]*$/, "");
  const sources = [pathToFileURL(join(project, projectPath(file))).href];
  if (!isRewritten(map.sourcesContent?.[0] ?? "")) return { ...map, sources };

  const source = new TextDecoder().decode(readFileSync(file));
  // It notes how the columns have moved.
  rewrite(source, /\.[cm]?ts$/.test(file) ? "ts" : file.endsWith(".tsx") ? "tsx" : "jsx", path);
  const lines = decode(map.mappings);
  for (const segment of lines.flat()) {
    if (segment.length !== 1) segment[3] = sourceColumn(path, segment[2] + 1, segment[3] + 1) - 1;
  }
  return { ...map, sources, sourcesContent: [source], mappings: encode(lines) };
}
