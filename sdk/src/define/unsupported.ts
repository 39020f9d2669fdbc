/** Names that suites written for Spectest import, and that forkspec doesn't serve yet. */

export const UNSUPPORTED_EXPORTS: readonly string[] = [];
