// Compiles the API file by file, bundles the front end, and writes the catalogue.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

await Promise.all([
  build({
    entryPoints: ["api/**/*.ts", "shared/**/*.ts"],
    outdir: "dist",
    platform: "node",
    format: "esm",
    sourcemap: true,
  }),
  build({
    entryPoints: ["web/main.ts"],
    outfile: "dist/public/app.js",
    bundle: true,
    minify: true,
    sourcemap: true,
  }),
]);

const { describeProduct } = await import("../dist/shared/product.js");
const products = JSON.parse(readFileSync("data/products.json", "utf8"));
writeFileSync("dist/catalogue.json", JSON.stringify(products.map(describeProduct)));
