/** The Redmine tree on this forkspec and on an older one. */

import type { Contender, Prepare } from "../bench";
import { prime, runTests } from "../forkspec";
import { ROOT_TEST, redmineProject } from "../project";

export const against: Prepare = async (bench) => {
  const contender = async (name: string, binary: string): Promise<Contender> => {
    // The older one's cache may be of another kind, and the usual one is fuller than that.
    const env = { FORKSPEC_HOME: `${process.env.FORKSPEC_HOME ?? "/var/cache/forkspec"}-${name}` };
    const [own, project] = [{ ...bench, binary }, redmineProject(`against-${name}`)];
    await prime(own, { project, env, filter: ROOT_TEST });
    return async (stem) => {
      const run = await runTests(own, { project, env, filter: bench.filter, fresh: true }, stem);
      return { [`The ${name} forkspec`]: run.wallMs };
    };
  };
  return {
    contenders: {
      newer: await contender("newer", bench.binary),
      older: await contender("older", bench.older ?? bench.binary),
    },
  };
};
