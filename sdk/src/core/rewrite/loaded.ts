/** The sites of every module that has been rewritten. */

import type { Check, Rewrite, Site } from "./types";

export interface LoadedSite extends Site {
  path: string | null;
  /** Those of its whole module. */
  checks: Check[];
}

export const loadedSites = new Map<string, LoadedSite>();
export const functionsByName = new Map<string, LoadedSite[]>();

/** A default export goes by its module's name. `module` is a path, or what an import says. */
export function defaultExportName(module: string): string {
  const stem = module.replace(/(\.[cm]?[jt]sx?)?(\?.*)?$/, "").replace(/\/index$/, "");
  return `default of ${stem.slice(stem.lastIndexOf("/") + 1)}`;
}

export function noteSites(key: string, path: string | null, { sites, checks }: Rewrite): void {
  for (const [index, site] of sites.entries()) {
    const code = { ...site, path, checks };
    loadedSites.set(`${key}.${index}`, code);
    for (const name of [site.name, site.isDefaultExport && path !== null && defaultExportName(path)]) {
      if (!name) continue;
      const namesakes = functionsByName.get(name) ?? [];
      namesakes.push(code);
      functionsByName.set(name, namesakes);
    }
  }
}

/** For a module that is about to be imported again. */
export function forgetFunctions(path: string): void {
  const isElsewhere = (site: LoadedSite): boolean => site.path !== path;
  for (const [name, namesakes] of functionsByName) functionsByName.set(name, namesakes.filter(isElsewhere));
}
