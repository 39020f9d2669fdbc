/** What the options of all components have in common. */

import { Input } from "../define/input";
import { readImage } from "../define/service";
import type { Image, Service } from "../define/types";
import { callerLocation } from "../source/frames";

export interface ComponentOptions
  extends Pick<Service, "env" | "dependsOn" | "files" | "volumes" | "hostnames" | "setup"> {
  /** Replaces the built-in image. A string is a registry reference. */
  image?: Image | string;
  port?: number;
  /** The server's own settings, by name. */
  settings?: Readonly<Record<string, string | number | boolean>>;
}

export interface Addressable {
  /** The URL by which other services reach this one, given its key in `services`. */
  url(key: string): string;
}

const SHARED = ["image", "port", "settings", "env", "dependsOn", "files", "volumes", "hostnames", "setup"];

export function readOptions(component: string, options: unknown, own: readonly string[]): Input {
  const call = callerLocation();
  const input = Input.argument(`${component}()`, options, () => call).fields([...own, ...SHARED]);
  input.get("env").variables();
  input.get("setup").optional((setup) => setup.callback());
  return input;
}

export function readOwnImage(options: Input): Image | null {
  return options.get("image").optional((image) => {
    if (typeof image.value === "string") return { type: "registry", reference: image.string() };
    readImage(image);
    return image.value as Image;
  });
}

export function readSettings(options: Input, yes: string, no: string): Record<string, string> {
  const entries = options.get("settings").optional((settings) => settings.entries()) ?? [];
  return Object.fromEntries(
    entries.map(([name, setting]) => {
      if (typeof setting.value === "boolean") return [name, setting.value ? yes : no];
      return [name, typeof setting.value === "number" ? String(setting.value) : setting.argument()];
    }),
  );
}

/** `url` is not enumerable, so it is no field of the service. */
export function withUrl<S extends object>(service: S, url: (host: string) => string): S & Addressable {
  const value = (key: unknown): string =>
    url(Input.argument("the service's key, for url(key),", key).string());
  return Object.defineProperty(service, "url", { value }) as S & Addressable;
}
