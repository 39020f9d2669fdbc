/** Checks the options of `toHaveScreenshot`. They and their defaults are Playwright's. */

import type { Locator, PageScreenshotOptions } from "playwright-core";
import { attempt } from "../../core/objects";
import { readProjectText } from "../../core/source/frames";
import type { Input } from "../../core/source/input";
import type { Tolerance } from "../browser/playwright";
import { subjectTarget } from "../browser/target";

const OF_ALL = ["animations", "caret", "mask", "maskColor", "omitBackground", "scale", "stylePath"];
const OF_PAGES = ["clip", "fullPage"];
const OF_THE_CHECK = ["maxDiffPixelRatio", "maxDiffPixels", "name", "threshold", "timeout"];

export interface ScreenshotSettings {
  tolerance: Tolerance;
  /** Call it once the page is open, since a locator may be made before that. */
  forPlaywright(): PageScreenshotOptions;
}

export function readScreenshotOptions(options: Input, isPage: boolean): ScreenshotSettings {
  options.fields([...OF_ALL, ...OF_THE_CHECK, ...(isPage ? OF_PAGES : [])], { style: "stylePath" });
  const read = <T>(key: string, reader: (field: Input) => T): T | undefined =>
    options.get(key).optional(reader) ?? undefined;
  const masks = options.get("mask").list((item) => {
    const target = subjectTarget(item.value);
    return target?.type === "Locator" ? target : item.expected("a locator");
  });
  const own: PageScreenshotOptions = {
    animations: read("animations", (field) => field.oneOf(["disabled", "allow"])) ?? "disabled",
    caret: read("caret", (field) => field.oneOf(["hide", "initial"])) ?? "hide",
    scale: read("scale", (field) => field.oneOf(["css", "device"])) ?? "css",
    clip: read("clip", readClip),
    fullPage: read("fullPage", (field) => field.flag()),
    maskColor: read("maskColor", (field) => field.string()),
    omitBackground: read("omitBackground", (field) => field.flag()),
    style: read("stylePath", (field) =>
      Array.isArray(field.value) ? field.list(readStyle).join("\n") : readStyle(field),
    ),
  };
  return {
    tolerance: {
      threshold: read("threshold", readFraction),
      maxDiffPixelRatio: read("maxDiffPixelRatio", readFraction),
      maxDiffPixels: read("maxDiffPixels", (field) => field.integer(0, 2 ** 31, "a whole number, 0 or more")),
    },
    forPlaywright: () => ({ ...own, mask: masks.map((mask) => mask.raw() as unknown as Locator) }),
  };
}

function readFraction(field: Input): number {
  const { value } = field;
  return typeof value === "number" && value >= 0 && value <= 1
    ? value
    : field.expected("a number from 0 to 1");
}

function readClip(clip: Input): PageScreenshotOptions["clip"] {
  clip.fields(["x", "y", "width", "height"]);
  const read = (key: string, isSize: boolean): number => {
    const { value } = clip.get(key);
    if (typeof value === "number" && Number.isFinite(value) && (value > 0 || !isSize)) return value;
    return clip.get(key).expected(isSize ? "a number above 0" : "a number");
  };
  return {
    x: read("x", false),
    y: read("y", false),
    width: read("width", true),
    height: read("height", true),
  };
}

function readStyle(field: Input): string {
  const path = field.string();
  const text = attempt(() => readProjectText(path));
  return (
    text ?? field.fail(`is no text file of the project: "${path}"`, "a path starts at the project's root")
  );
}
