// Asks every probe twice: in the fork that booted, and in one that was restored from it.
import { defineEnvironment } from "forkspec";
import { fromCompose } from "forkspec/components";
import plan from "./plan.json";

const services = fromCompose("compose.yaml", { ignore: plan.ignore });
export const env = defineEnvironment({ name: "probes", services });

const parent = env.test("boots", () => {});
for (const name of ["one", "two"]) {
  env.test(name, { dependsOn: parent, timeout: 300_000 }, async (ctx) => {
    const note = (fact: string, value: string) => ctx.step(`${fact}\t${value}`, () => {});
    await note("services", Object.keys(services).sort().join(" "));
    for (const key of plan.probes) await ctx.exec(key, ["/probe", "--ask", key]);
    for (const port of plan.localhost) {
      const answer = fetch(`http://localhost:${port}/`).then((response) => response.text());
      await note(`localhost:${port}`, await answer.catch(() => "refused"));
    }
    if (plan.stop.length === 0) return;
    for (const key of plan.stop) await ctx.stopService(key);
    await ctx.exec("witness", ["/probe", "--ask", "witness"]);
  });
}
export default env.project();
