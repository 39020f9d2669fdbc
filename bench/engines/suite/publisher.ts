/** The helpers of the feeds service: `ctx.svc.feeds`. */

import { expect, type ServiceContext } from "forkspec";

export interface Publisher {
  /** Adds an item to a feed such as `sky.xml`, in the calling test's fork alone. */
  publish(file: string, title: string): Promise<void>;
}

export function publisher(ctx: ServiceContext): Publisher {
  return {
    async publish(file, title) {
      const link = `http://feeds/${encodeURIComponent(title)}`;
      const item = `<item><title>${title}</title><link>${link}</link></item>`;
      const edit = ["sed", "-i", `/<.channel>/i ${item}`, `/srv/feeds/${file}`];
      const { exitCode } = await ctx.exec(ctx.service, edit);
      expect(exitCode).toBe(0);
    },
  };
}
