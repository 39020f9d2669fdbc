/** A default export goes by its module's name. `module` is a path, or what an import says. */
export function defaultExportName(module: string): string {
  const stem = module.replace(/(\.[cm]?[jt]sx?)?(\?.*)?$/, "").replace(/\/index$/, "");
  return `default of ${stem.slice(stem.lastIndexOf("/") + 1)}`;
}
