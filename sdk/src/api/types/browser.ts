/** The types of `ctx.browser()`, derived from Playwright's. */

import type * as pw from "playwright-core";
import type { AnyFunction } from "../../core/objects";
import type { Carrier, MaybeWrapped, Unwrap, Wrapped, WrappedArray } from "../../core/provenance/types";

/** Playwright's objects that have no interface of their own here. */
type Part =
  | pw.APIRequestContext
  | pw.APIResponse
  | pw.CDPSession
  | pw.Clock
  | pw.ConsoleMessage
  | pw.Dialog
  | pw.Disposable
  | pw.Download
  | pw.FileChooser
  | pw.FrameLocator
  | pw.Keyboard
  | pw.Mouse
  | pw.Request
  | pw.Response
  | pw.Touchscreen
  | pw.WebSocket
  | pw.WebStorage
  | pw.Worker;

type PlaywrightObject = pw.Page | pw.Locator | pw.Frame | pw.BrowserContext | pw.JSHandle | Part;

/** What a test gets for one of Playwright's results. */
type Presented<T> = unknown extends T
  ? Wrapped<T>
  : T extends pw.Locator
    ? Locator
    : T extends pw.Page
      ? Browser
      : T extends pw.Frame
        ? Frame
        : T extends pw.BrowserContext
          ? BrowserSession
          : T extends pw.JSHandle | Part
            ? Driven<T> & Unwrapping<T>
            : T extends readonly (infer Item extends PlaywrightObject)[]
              ? WrappedArray<Presented<Item>>
              : Wrapped<T>;

/** What a test may give for one of Playwright's arguments. */
type Accepted<T> = unknown extends T
  ? T
  : T extends AnyFunction | RegExp | URL | Date | Uint8Array | AbortSignal | null | undefined
    ? T
    : T extends PlaywrightObject
      ? Presented<T>
      : T extends object
        ? { [Key in keyof T]: Accepted<T[Key]> } | Carrier<T>
        : T | Carrier<T>;

/** A listener gets Playwright's own objects, so these keep their types. */
type Listening = "on" | "once" | "off" | "addListener" | "removeListener" | "prependListener" | "toString";

/** One of Playwright's objects, with ops for methods and wrapped values for results. */
export type Driven<T> = {
  readonly [Key in keyof T]: Key extends Listening | symbol
    ? T[Key]
    : T[Key] extends (...args: infer Args) => infer Result
      ? (
          ...args: { [Index in keyof Args]: Accepted<Args[Index]> }
        ) => [Result] extends [Promise<infer Value>] ? Promise<Presented<Value>> : Presented<Result>
      : Presented<T[Key]>;
};

interface Unwrapping<T> {
  /** Playwright's own object. Its results are plain, and its calls are not in the timeline. */
  unwrap(): T;
}

// biome-ignore lint/suspicious/noExplicitAny: the page's values have no types, as in Playwright
type InPage = any;

interface Evaluating<Leading extends unknown[]> {
  /** Runs code in the page. `label` names it in the timeline. */
  evaluate<T = InPage>(label: string, expression: string, arg?: unknown): Promise<Wrapped<T>>;
  evaluate<T, Arg = undefined>(
    label: string,
    run: (...args: [...Leading, Unwrap<Arg>]) => T,
    arg?: Arg,
  ): Promise<Wrapped<Awaited<T>>>;
  evaluate<T, Arg = undefined>(
    run: (...args: [...Leading, Unwrap<Arg>]) => T,
    arg?: Arg,
  ): Promise<Wrapped<Awaited<T>>>;
}

interface CommonEvents {
  console: pw.ConsoleMessage;
  dialog: pw.Dialog;
  download: pw.Download;
  request: pw.Request;
  requestfailed: pw.Request;
  requestfinished: pw.Request;
  response: pw.Response;
}

interface PageEvents extends CommonEvents {
  close: pw.Page;
  dialogclosed: pw.Dialog;
  domcontentloaded: pw.Page;
  filechooser: pw.FileChooser;
  frameattached: pw.Frame;
  framedetached: pw.Frame;
  framenavigated: pw.Frame;
  load: pw.Page;
  pageerror: Error;
  popup: pw.Page;
  websocket: pw.WebSocket;
  worker: pw.Worker;
}

interface SessionEvents extends CommonEvents {
  close: pw.BrowserContext;
  page: pw.Page;
  serviceworker: pw.Worker;
}

type Test<T> = (value: T) => MaybeWrapped<boolean> | Promise<MaybeWrapped<boolean>>;

interface Waiting<Events> {
  waitForEvent<Name extends keyof Events>(
    event: Name,
    options?: Test<Events[Name]> | { predicate?: Test<Events[Name]>; timeout?: number },
  ): Promise<Presented<Events[Name]>>;
}

/** A page: that of a session, or a pop-up. */
export interface Browser
  extends Driven<Omit<pw.Page, "evaluate" | "waitForEvent">>,
    Evaluating<[]>,
    Unwrapping<pw.Page>,
    Waiting<PageEvents> {}

export interface Locator
  extends Driven<Omit<pw.Locator, "evaluate" | "evaluateAll">>,
    Unwrapping<pw.Locator>,
    Evaluating<[element: InPage]> {
  evaluateAll<T, Arg = undefined>(
    run: (elements: InPage[], arg: Unwrap<Arg>) => T,
    arg?: Arg,
  ): Promise<Wrapped<Awaited<T>>>;
}

export interface Frame extends Driven<Omit<pw.Frame, "evaluate">>, Unwrapping<pw.Frame>, Evaluating<[]> {}

/** What `browser.context()` gives: cookies, permissions and the session's other pages. */
export interface BrowserSession
  extends Driven<Omit<pw.BrowserContext, "waitForEvent">>,
    Unwrapping<pw.BrowserContext>,
    Waiting<SessionEvents> {}

/** It can be used at once, or awaited. */
export type OpeningBrowser = Browser & Promise<Browser>;

export const BROWSER_OPTIONS = [
  "timeout",
  "baseURL",
  "bypassCSP",
  "colorScheme",
  "defaultBrowserType",
  "deviceScaleFactor",
  "extraHTTPHeaders",
  "geolocation",
  "hasTouch",
  "httpCredentials",
  "ignoreHTTPSErrors",
  "isMobile",
  "javaScriptEnabled",
  "locale",
  "offline",
  "permissions",
  "reducedMotion",
  "screen",
  "serviceWorkers",
  "storageState",
  "timezoneId",
  "userAgent",
  "viewport",
] as const;

type OptionName = (typeof BROWSER_OPTIONS)[number];

export interface BrowserOptions
  extends Pick<pw.BrowserContextOptions, Exclude<OptionName, "timeout" | "defaultBrowserType">> {
  /** Each of `devices` has one. The browser is Chromium all the same. */
  defaultBrowserType?: string;
  /** How long actions, matchers and navigations wait, in ms. Default: 5,000, and 30,000 for navigations. */
  timeout?: number;
}

export interface BrowserDefaults extends BrowserOptions {
  /** What `getByTestId` looks at. Default: `data-testid`. */
  testIdAttribute?: string;
}

export interface BrowserContext {
  /** The page that the parent left open. A new name opens a clean session. */
  browser: (name?: string | BrowserOptions, options?: BrowserOptions) => OpeningBrowser;
}

type Pattern = MaybeWrapped<string> | RegExp;
type Patterns = readonly Pattern[] | WrappedArray<string>;
type Wait<More = unknown> = { timeout?: number } & More;
type TextWait = Wait<{ ignoreCase?: boolean }>;

export interface ScreenshotOptions
  extends Pick<
    pw.LocatorScreenshotOptions,
    "animations" | "caret" | "maskColor" | "omitBackground" | "scale" | "timeout"
  > {
  /** Elements to cover with a box. */
  mask?: readonly (Locator | pw.Locator)[];
  /** How many pixels may differ. Default: none. */
  maxDiffPixels?: number;
  /** The same, as a share from 0 to 1. */
  maxDiffPixelRatio?: number;
  /** How far a pixel's colour may be off and still count as the same, from 0 to 1. Default: 0.2. */
  threshold?: number;
  /** Stylesheets of the project that hold while the picture is taken. */
  stylePath?: string | readonly string[];
}

/** `Options` are those of a screenshot. */
interface GoldenMatchers<Options> {
  toHaveScreenshot(name: string | readonly string[], options?: Options): Promise<void>;
  toHaveScreenshot(options?: Options): Promise<void>;
  toMatchAriaSnapshot(tree: MaybeWrapped<string>, options?: Wait): Promise<void>;
  toMatchAriaSnapshot(options?: Wait<{ name?: string }>): Promise<void>;
}

export interface LocatorMatchers extends GoldenMatchers<ScreenshotOptions> {
  readonly not: LocatorMatchers;
  toBeAttached(options?: Wait<{ attached?: boolean }>): Promise<void>;
  toBeChecked(options?: Wait<{ checked?: boolean; indeterminate?: boolean }>): Promise<void>;
  toBeDisabled(options?: Wait): Promise<void>;
  toBeEditable(options?: Wait<{ editable?: boolean }>): Promise<void>;
  toBeEmpty(options?: Wait): Promise<void>;
  toBeEnabled(options?: Wait<{ enabled?: boolean }>): Promise<void>;
  toBeFocused(options?: Wait): Promise<void>;
  toBeHidden(options?: Wait): Promise<void>;
  toBeInViewport(options?: Wait<{ ratio?: number }>): Promise<void>;
  toBeVisible(options?: Wait<{ visible?: boolean }>): Promise<void>;
  toContainClass(names: MaybeWrapped<string> | readonly string[], options?: Wait): Promise<void>;
  toContainText(text: Pattern | Patterns, options?: TextWait & { useInnerText?: boolean }): Promise<void>;
  toHaveAccessibleDescription(text: Pattern, options?: TextWait): Promise<void>;
  toHaveAccessibleErrorMessage(text: Pattern, options?: TextWait): Promise<void>;
  toHaveAccessibleName(text: Pattern, options?: TextWait): Promise<void>;
  toHaveAttribute(name: string, options?: Wait): Promise<void>;
  toHaveAttribute(name: string, value: Pattern, options?: TextWait): Promise<void>;
  toHaveClass(names: Pattern | Patterns, options?: Wait): Promise<void>;
  toHaveCount(count: MaybeWrapped<number>, options?: Wait): Promise<void>;
  toHaveCSS(name: string, value: Pattern, options?: Wait): Promise<void>;
  toHaveId(id: Pattern, options?: Wait): Promise<void>;
  toHaveJSProperty(name: string, value: unknown, options?: Wait): Promise<void>;
  toHaveRole(role: Parameters<pw.Page["getByRole"]>[0], options?: Wait): Promise<void>;
  toHaveText(text: Pattern | Patterns, options?: TextWait & { useInnerText?: boolean }): Promise<void>;
  toHaveValue(value: Pattern, options?: Wait): Promise<void>;
  toHaveValues(values: Patterns, options?: Wait): Promise<void>;
}

export interface BrowserMatchers
  extends GoldenMatchers<ScreenshotOptions & Pick<pw.PageScreenshotOptions, "clip" | "fullPage">> {
  readonly not: BrowserMatchers;
  toHaveTitle(title: Pattern, options?: TextWait): Promise<void>;
  toHaveURL(url: Pattern | ((url: URL) => MaybeWrapped<boolean>), options?: TextWait): Promise<void>;
}
