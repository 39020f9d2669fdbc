/** The Redmine tree on this forkspec and on an older one. */

import type { Contender, Prepare } from "../bench";
import { prime, runTests } from "../forkspec";
import { ROOT_TEST, redmineProject } from "../project";

export const against: Prepare = async (bench) => {
  const contender = async (name: string, binary: string, env: Record<string, string>): Promise<Contender> => {
    const [own, project] = [{ ...bench, binary }, redmineProject(`against-${name}`)];
    await prime(own, { project, env, filter: ROOT_TEST });
    return async (stem) => {
      const run = await runTests(own, { project, env, filter: bench.filter, fresh: true }, stem);
      return { [`The ${name} forkspec`]: run.wallMs };
    };
  };
  // Its toolbox, images and states may be of another kind.
  const FORKSPEC_HOME = `${process.env.FORKSPEC_HOME ?? "/var/cache/forkspec"}-older`;
  return {
    contenders: {
      newer: await contender("newer", bench.binary, {}),
      older: await contender("older", bench.older ?? bench.binary, { FORKSPEC_HOME }),
    },
  };
};
