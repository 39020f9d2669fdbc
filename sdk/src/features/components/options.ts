/** What the options of all components have in common. */

import { readImage } from "../../api/define/image";
import type { Service } from "../../api/types/environment";
import type { Image } from "../../api/types/image";
import { callerLocation } from "../../core/source/frames";
import { Input } from "../../core/source/input";

export interface ServerOptions
  extends Pick<Service, "env" | "dependsOn" | "files" | "volumes" | "hostnames" | "setup"> {
  /** Replaces the default image. A string is a registry reference. */
  image?: Image | string;
  port?: number;
}

export interface ComponentOptions extends ServerOptions {
  /** The server's own settings, by name. */
  settings?: Readonly<Record<string, string | number | boolean>>;
}

export interface Addressable {
  /** The URL by which other services reach this one, given its key in `services`. */
  url(key: string): string;
}

const SHARED = ["image", "port", "env", "dependsOn", "files", "volumes", "hostnames", "setup"];

export function readFields(component: string, options: unknown, fields: readonly string[]): Input {
  const call = callerLocation();
  const input = Input.argument(`${component}()`, options, () => call).fields(fields);
  input.get("setup").optional((setup) => setup.callback());
  return input;
}

interface ServerInput {
  input: Input;
  port: number;
  /** Null unless the suite gives one. */
  ownImage: Image | null;
  /** The options that go to the service as they are. */
  passedOn: Pick<Service, "dependsOn" | "files" | "volumes" | "hostnames">;
}

export function readServer(name: string, options: ServerOptions, port: number, own: string[]): ServerInput {
  const input = readFields(name, options, [...own, ...SHARED]);
  input.get("env").variables();
  const { dependsOn, files, volumes, hostnames } = options;
  return {
    input,
    port: input.get("port").optional((field) => field.port()) ?? port,
    ownImage: input.get("image").optional(readImageOption),
    passedOn: { dependsOn, files, volumes, hostnames },
  };
}

export function imageOr(option: Input, reference: string): Image {
  return option.optional(readImageOption) ?? { type: "registry", reference };
}

function readImageOption(image: Input): Image {
  if (typeof image.value === "string") return { type: "registry", reference: image.string() };
  readImage(image);
  return image.value as Image;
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

/** They are not enumerable, so they are no fields of the service. */
export function withExtras<S extends object, Extras extends object>(service: S, extras: Extras): S & Extras {
  for (const [name, value] of Object.entries(extras)) Object.defineProperty(service, name, { value });
  return service as S & Extras;
}

/** A function of the component's key in `services`. */
export function byKey<T>(name: string, make: (host: string) => T): (key: string) => T {
  return (key) => make(Input.argument(`the service's key, for ${name}(key),`, key).string());
}

export function withUrl<S extends object>(service: S, url: (host: string) => string): S & Addressable {
  return withExtras(service, { url: byKey("url", url) });
}
