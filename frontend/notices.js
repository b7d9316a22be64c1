// The licences of the libraries in a bundle, which ask to be distributed with it.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;

/** The text of the notices, for the bundle that esbuild describes in `metafile`. */
export function notices(metafile) {
  const folders = new Set(
    Object.values(metafile.outputs)
      .flatMap((output) => Object.entries(output.inputs))
      .filter(([, input]) => input.bytesInOutput > 0)
      .flatMap(([path]) => path.match(PACKAGE_FOLDER)?.[0] ?? [])
      .map((folder) => resolve(folder)),
  );
  // A package can come with its dependencies inlined, where esbuild cannot tell them apart.
  for (const folder of folders) {
    for (const name of Object.keys(manifest(folder).dependencies ?? {})) {
      folders.add(installed(name, folder));
    }
  }
  const sections = [...folders].map(notice).sort();
  return ["opclock's dashboard contains these libraries.\n", ...sections].join(
    `\n${"-".repeat(80)}\n`,
  );
}

function manifest(folder) {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}

function installed(name, from) {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  if (dirname(from) === from) throw new Error(`${name} is not installed`);
  return installed(name, dirname(from));
}

function notice(folder) {
  const { name, version, license } = manifest(folder);
  const files = readdirSync(folder).filter((file) => LICENCE_FILE.test(file));
  if (files.length === 0) throw new Error(`${name} is bundled, and has no licence file`);
  const texts = files.map((file) => readFileSync(join(folder, file), "utf8").trim());
  return `${name} ${version} (${license})\n\n${texts.join("\n\n")}\n`;
}
