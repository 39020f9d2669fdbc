/** Changes to the functions and templates that an application's tests run. */

import {
  BODY,
  type Edit,
  editAt,
  type Files,
  type Kind,
  type Place,
  readFiles,
  shuffled,
  TEMPLATE,
  WORDS,
} from "./changes";
import { type Body, loadGrammar } from "./grammars";
import { type Application, asFirst, findRan, isTemplate, type Ran } from "./probes";
import { textSites } from "./sites";
import type { Targets } from "./subject";

export const RUN_CODE_TARGETS: Targets = { selection: [{ most: 0.4 }], breaking: 0.5 };

const LANGUAGES = {
  ruby: { glob: "**/*.{rb,erb}", raise: 'raise "changed";' },
  php: { glob: "**/*.php", raise: "throw new \\Error('changed');" },
};

type Language = keyof typeof LANGUAGES;

/** A function or a template. */
interface Unit extends Body {
  path: string;
  text: string;
}

export async function unitsOf(files: Files, language: Language): Promise<Unit[]> {
  const bodiesOf = await loadGrammar(language);
  return [...files].flatMap(([path, text]) => {
    const bodies = isTemplate(path) ? [{ start: 0, edits: () => textSites(text, WORDS) }] : bodiesOf(text);
    return bodies.map((body) => ({ ...body, path, text }));
  });
}

/**
 * One edit for each unit that a test runs, so all are as likely to be drawn. The unit raises, which
 * shows a wrong skip best. If the boot runs it too, no test would then start, so it gets a small edit.
 */
export function placesOf(units: readonly Unit[], ran: Ran, language: Language): Place[] {
  const [inBoot, inTests] = [new Set(ran.inBoot), new Set(ran.inTests)];
  return units.map(({ path, text, start, edits }, index) => {
    const make = (key: string): Edit => {
      const raise = { start, end: start, replacement: asFirst(path, LANGUAGES[language].raise) };
      const [edit = raise] = inBoot.has(index) ? shuffled(edits(), `${key}/${path}/${start}`) : [];
      return { ...editAt(path, text, edit), kind: isTemplate(path) ? TEMPLATE : BODY };
    };
    // An empty place keeps the order of the others, whichever of them ran.
    return inTests.has(index) ? [make] : [];
  });
}

export async function inRunCode(app: Application, dir: string): Promise<Kind[]> {
  const files = readFiles(app.project, `${app.folder}/${LANGUAGES[app.language].glob}`);
  const units = await unitsOf(files, app.language);
  const ran = await findRan(
    app,
    files,
    units.map(({ path, start }) => ({ path, start })),
    dir,
  );
  const both = new Set(ran.inTests).intersection(new Set(ran.inBoot)).size;
  console.error(
    `The tests run ${ran.inTests.length} of ${units.length} functions and templates, and the boot ${both} of those`,
  );
  return [{ name: "code that the tests run", weight: 1, places: placesOf(units, ran, app.language) }];
}
