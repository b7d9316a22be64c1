// Bundles the tab into the Python package. A build that fails leaves the last one in place.
import { mkdir, rename, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { notices } from "./notices.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const outdir = here("../plugin/opclock/server/static");

const { outputFiles, metafile } = await build({
  entryPoints: {
    index: here("src/index.tsx"),
    report: here("src/offline/report.tsx"),
    "layout.worker": here("src/views/graph/layout.worker.ts"),
  },
  outdir,
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
  write: false,
}).catch(() => process.exit(1)); // esbuild has printed the errors.

outputFiles.push({ path: `${outdir}/THIRD_PARTY_NOTICES.txt`, contents: notices(metafile) });

await mkdir(outdir, { recursive: true });
for (const { path, contents } of outputFiles) {
  const partial = `${path}.${process.pid}`;
  await writeFile(partial, contents);
  await rename(partial, path);
}
