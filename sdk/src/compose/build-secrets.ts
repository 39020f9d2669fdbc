/** Keeps the files that a compose file's builds take as secrets from everything else. */

import type { Service } from "../define/types";
import { secretFiles } from "../source/secret-files";
import type { Model } from "./model";
import { inProject } from "./text";

/** The next load would find a stand-in there, and the variables would be gone. */
export function refuseSecretVariables(key: string, { image }: Service, { variableFiles, gaps }: Model): void {
  for (const secret of Object.values((image.type === "dockerfile" && image.secrets) || {})) {
    const file = secret.file && inProject(".", secret.file);
    if (!file || !variableFiles.has(file)) continue;
    gaps.call.fail(
      `reads variables from ${file}, which the build of service "${key}" takes as a secret`,
      "a build secret is kept from the suite and the services: use two files, or another envFile",
    );
  }
}

/** Also where the build doesn't run, unless the services that do run are given the file by name. */
export function withholdSecrets(services: Service[], { top, variableFiles }: Model): void {
  const mounted = services.flatMap(({ volumes = [] }) => volumes.map(({ source }) => source));
  for (const [, service] of top.get("services").entries()) {
    for (const grant of service.get("build").get("secrets").items()) {
      const name = (grant.value instanceof Map ? grant.get("source") : grant).text();
      const given = top.get("secrets").get(name).get("file");
      const file = given.optional((field) => inProject(field.origin.folder, field.text()));
      if (file && !variableFiles.has(file) && !mounted.includes(file)) secretFiles.add(file);
    }
  }
}
