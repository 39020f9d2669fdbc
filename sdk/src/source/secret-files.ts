/** Files that the runner is to keep secret, beside those that the services' images name. */

export const secretFiles = new Set<string>();
