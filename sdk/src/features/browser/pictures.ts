/** Screenshots of any part of a page, each with the texts on it, among which the runner finds secrets. */

import type { Locator, Page, PageScreenshotOptions } from "playwright-core";
import type { Shown } from "../../core/timeline/attachments";
import { within } from "../../core/waiting";
import type { ShownText } from "../../core/wire";
import { type Area, readPageText } from "./shown-text";
import type { Target } from "./target";

export interface Picture {
  bytes: Buffer;
  /** Just before and just after it was taken. Their areas are in the picture's pixels. */
  texts: Shown;
}

const NOWHERE: Area = [-1e6, -1e6, -1e6, -1e6];
const ANYWHERE: Area = [0, 0, 1e6, 1e6];
/** In CSS pixels. A line's box may reach a little beyond its element's. */
const OVERHANG = 3;
const OPAQUE = /^(#([\da-f]{3}){1,2}|(?!transparent)[a-z]+|rgb\(\d+,\s*\d+,\s*\d+\))$/i;
const READING_MS = 5000;
const MOST_REMEMBERED = 100;

/** Those that tests took themselves, by the hash of their bytes. Null if their texts are not known. */
const remembered = new Map<number | bigint, Shown | null>();

export async function takePicture(target: Target, options: PageScreenshotOptions): Promise<Picture> {
  const before = await readTexts(target, options);
  const bytes = await (target.raw() as unknown as Page | Locator).screenshot(options);
  return { bytes, texts: [before, await readTexts(target, options)] };
}

/** For the test's own `screenshot()`, whose result it may attach. */
export async function rememberPicture(
  target: Target,
  options: PageScreenshotOptions,
  taking: Promise<unknown>,
): Promise<unknown> {
  const read = () => within(READING_MS, readTexts(target, options)).catch(() => undefined);
  const [bytes, before] = await Promise.all([taking, read()]);
  const after = await read();
  remembered.set(Bun.hash(bytes as Buffer), before && after ? [before, after] : null);
  const tooOld = [...remembered.keys()].at(-1 - MOST_REMEMBERED);
  if (tooOld !== undefined) remembered.set(tooOld, null);
  return bytes;
}

/** Undefined for bytes that are not a screenshot. Null for one that may show anything. */
export function shownOn(bytes: Buffer): Shown | null | undefined {
  const texts = remembered.get(Bun.hash(bytes));
  return texts && asFractions(texts, bytes);
}

/** As the runner takes them. In a picture that is not a PNG, a text may be anywhere. */
export function asFractions([before, after]: Shown, picture: Buffer): Shown {
  const [width, height] = pngSize(picture) ?? [1, 1];
  const scale = ({ text, area: [left, top, right, bottom] }: ShownText): ShownText => ({
    text,
    area: [left / width, top / height, right / width, bottom / height],
  });
  return [before.map(scale), after.map(scale)];
}

export function pngSize(bytes: Buffer): [width: number, height: number] | undefined {
  const isPng = bytes.length > 24 && bytes.toString("latin1", 0, 4) === "\x89PNG";
  const [width, height] = isPng ? [bytes.readUInt32BE(16), bytes.readUInt32BE(20)] : [];
  return width && height ? [width, height] : undefined;
}

/** A text that isn't drawn stays in the list, since it may tell that its neighbour is a secret. */
async function readTexts(target: Target, options: PageScreenshotOptions): Promise<ShownText[]> {
  const element = target.type === "Page" ? undefined : (target.raw() as unknown as Locator);
  const page = element?.page() ?? (target.raw() as unknown as Page);
  const { clip, fullPage, mask = [], maskColor = "#f0f", scale, style, timeout } = options;
  const covering = OPAQUE.test(maskColor) ? await Promise.all(mask.map((locator) => locator.all())) : [];
  const boxOf = (locator: Locator) => locator.boundingBox({ timeout });
  const [own, masks] = await Promise.all([
    element && boxOf(element),
    Promise.all(covering.flat().map(boxOf)),
  ]);
  const { texts, view, scroll, zoom } = await readPageText(page);

  const isOfViewport = !element && !fullPage;
  const [x, y] = own
    ? [Math.floor(own.x + scroll.x), Math.floor(own.y + scroll.y)]
    : [
        Math.max(clip?.x ?? 0, 0) + (fullPage ? 0 : view[0]),
        Math.max(clip?.y ?? 0, 0) + (fullPage ? 0 : view[1]),
      ];
  const density = scale === "css" ? 1 : (target.session.options.deviceScaleFactor ?? 1);
  const factor = density * (isOfViewport ? zoom : 1);
  const isMasked = ([left, top, right, bottom]: Area): boolean =>
    masks.some((box) => {
      if (!box) return false;
      const [from, above] = [box.x + scroll.x - OVERHANG, box.y + scroll.y - OVERHANG];
      const [to, below] = [from + box.width + 2 * OVERHANG, above + box.height + 2 * OVERHANG];
      return left >= from && top >= above && right <= to && bottom <= below;
    });
  // A style holds only while the picture is taken, and may show or move anything.
  const isUnknown = Boolean(style) || own === null;
  return texts.map(({ text, area, drawn }) => {
    if (drawn === "dots" || isMasked(area)) return { text, area: NOWHERE };
    if (isUnknown) return { text, area: ANYWHERE };
    if (drawn === "hidden") return { text, area: NOWHERE };
    return { text, area: area.map((at, side) => (at - (side % 2 ? y : x)) * factor) as Area };
  });
}
