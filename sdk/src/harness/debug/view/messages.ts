/** What the debug page and the view say to each other. Places and sizes are fractions of the picture. */

export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

export interface ShownTab {
  id: string;
  name: string;
  url: string;
}

export interface ShownDialog {
  text: string;
  /** Only a dialog whose opening the view has seen can be answered through it. */
  isAnswerable: boolean;
  /** For a `prompt`, its default answer. */
  answer: string | null;
}

export interface Choice {
  index: number;
  label: string;
  isDisabled: boolean;
}

export type ToView =
  | { type: "show"; id: string }
  | ({ type: "move" } & Point)
  | ({ type: "down" | "up"; button: "left" | "middle" | "right"; clickCount: number } & Point)
  | ({ type: "wheel"; deltaX: number; deltaY: number } & Point)
  | { type: "keyDown" | "keyUp"; key: string }
  | { type: "text"; text: string }
  /** Lets go of every key and button. */
  | { type: "release" }
  /** Asks for the locator of what is there. */
  | ({ type: "locate"; isPicked: boolean } & Point)
  /** Answers `choices`. */
  | { type: "choose"; index: number }
  | { type: "answer"; accept: boolean; text: string }
  | { type: "goto"; url: string }
  | { type: "goBack" | "goForward" | "reload" };

export type FromView =
  | { type: "tabs"; tabs: ShownTab[]; shown: string | null; dialog: ShownDialog | null }
  /** `width` and `height` are in CSS pixels. */
  | { type: "picture"; id: string; jpeg: string; width: number; height: number }
  | { type: "located"; code: string; box: Box | null; isPicked: boolean }
  /** Those of a `<select>` that was clicked. Chromium draws them outside the picture. */
  | { type: "choices"; choices: Choice[]; box: Box | null }
  | { type: "error"; message: string };
