/** Puts a question to Playwright's engine for retrying matchers. */

import type { Page } from "playwright-core";
import { errorMessage } from "../../core/timeline/entry";
import { within } from "../../core/waiting";
import type { Question } from "./matchers";
import type { Target } from "./target";

/** Playwright's first look has no time limit, so a page that is stuck gets this much more. */
const STUCK_MS = 5000;

export const NO_ANSWER = "the page did not answer";

export interface Answer {
  matches: boolean;
  received?: { value?: unknown };
  errorMessage?: string;
}

interface Asked {
  _expect(expression: string, options: object): Promise<Answer>;
}

type UrlQuestion = (url: URL) => unknown;

export async function ask(
  target: Target,
  question: Question | UrlQuestion,
  isNot: boolean,
  timeout: number,
): Promise<Answer> {
  const answer = await unlessStuck(target, timeout, askPlaywright(target, question, isNot, timeout));
  return answer ?? { matches: isNot, errorMessage: NO_ANSWER };
}

/** Undefined if `work` goes on long after its `timeout`. */
export function unlessStuck<T>(target: Target, timeout: number, work: Promise<T>): Promise<T | undefined> {
  return timeout === 0 ? work : within(timeout + (target.tab()?.dialog ? 0 : STUCK_MS), work);
}

async function askPlaywright(
  target: Target,
  question: Question | UrlQuestion,
  isNot: boolean,
  timeout: number,
): Promise<Answer> {
  const page = target.raw() as unknown as Page;
  try {
    if (typeof question === "function") {
      await page.waitForURL((url) => Boolean(question(url)) !== isNot, { timeout, waitUntil: "commit" });
      return { matches: !isNot };
    }
    const { expression, ...rest } = question;
    const asked = (target.type === "Page" ? page.mainFrame() : target.raw()) as unknown as Asked;
    return await asked._expect(expression, { ...rest, isNot, timeout });
  } catch (error) {
    if ((error as Error).name === "TimeoutError") return { matches: isNot, received: { value: page.url() } };
    return { matches: isNot, errorMessage: errorMessage(error) };
  }
}
