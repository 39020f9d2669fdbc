/** Keeps the files that a compose file's builds take as secrets from everything else. */

import { secretFiles } from "../../api/define/for-runner";
import type { Service } from "../../api/types/environment";
import type { ComposeModel } from "./model";
import { inProject } from "./text";

/** The next load would find a stand-in there, and the variables would be gone. */
export function refuseSecretVariables(
  key: string,
  { image }: Service,
  { variableFiles, gaps }: ComposeModel,
): void {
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
export function withholdSecrets(services: Service[], { top, variableFiles }: ComposeModel): void {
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
