/** Keeps the files that a compose file's builds take as secrets from everything else. */

import { secretFiles } from "../../api/define/for-runner";
import type { Service } from "../../api/types/environment";
import type { Image } from "../../api/types/image";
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
  const isShared = (file?: string | null): boolean =>
    !!file && (variableFiles.has(file) || mounted.includes(file));
  for (const { image } of services) {
    if (image.type !== "dockerfile" || !image.tagged) continue;
    // Such a build is off, or refused. Its secret can't be kept from the others, so it can't be a base.
    const canBuild = ([, base]: [string, Image]): boolean =>
      base.type !== "dockerfile" || !Object.values(base.secrets ?? {}).some(({ file }) => isShared(file));
    image.tagged = Object.fromEntries(Object.entries(image.tagged).filter(canBuild));
  }
  for (const [, service] of top.get("services").entries()) {
    for (const grant of service.get("build").get("secrets").items()) {
      const name = (grant.value instanceof Map ? grant.get("source") : grant).text();
      const given = top.get("secrets").get(name).get("file");
      const file = given.optional((field) => inProject(field.origin.folder, field.text()));
      if (file && !isShared(file)) secretFiles.add(file);
    }
  }
}
