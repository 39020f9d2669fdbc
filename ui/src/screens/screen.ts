/** What the player needs of a recording. Each kind's script is loaded only when it is shown. */

export interface Screen {
  /** When the recording begins and ends, in milliseconds since the test began. */
  span: [number, number];
  /** Says that the recording was cut short. */
  note?: string;
  /** Shows that moment. What was clicked or typed into since `sinceMs` is outlined. */
  show(ms: number, sinceMs: number): void;
  /** The page's address at that moment. */
  address(ms: number): string | null;
  close(): void;
}

/** `startedAt` is the wall clock at the test's start, if the record has it. */
export type OpenScreen = (root: HTMLElement, recording: string, startedAt: number | null) => Screen;

declare global {
  var forkspecScreens: Partial<Record<string, OpenScreen>> | undefined;
}

export function register(kind: string, open: OpenScreen): void {
  globalThis.forkspecScreens = { ...globalThis.forkspecScreens, [kind]: open };
}

/** A killed test may leave half a line at the end. */
export function jsonLines<T>(text: string, revive?: (key: string, value: unknown) => unknown): T[] {
  return text.split("\n").flatMap((line) => {
    try {
      const value = JSON.parse(line, revive);
      return value ? [value as T] : [];
    } catch {
      return [];
    }
  });
}
