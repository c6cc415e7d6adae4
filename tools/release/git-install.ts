// Builds k3 for `npm install git+URL`. npm knows nothing of pnpm's workspace, so this packs the
// packages, installs them into build/installed and compiles their addons there. That folder is all the root ships.
import { existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ADDONS } from "../addon/addons.ts";
import { repository } from "../fixtures.ts";
import { install, pack } from "./pack.ts";
import { CLI, readPackages, run } from "./workspace.ts";

const INSTALLED = join(repository, "build/installed");
const tool = (name: string): string => join(repository, "node_modules/.bin", name);

// npm runs `prepare` twice.
if (!existsSync(INSTALLED)) {
  const all = readPackages();
  await Promise.all([
    ...all.map(({ folder }) => run(folder, [tool("tsup"), "--no-dts"])),
    // Does nothing without nvcc.
    run(repository, [tool("tsx"), "packages/cuda-kernels/scripts/compile.ts"]),
  ]);
  const [scratch, partial] = [mkdtempSync(join(tmpdir(), "k3-install-")), `${INSTALLED}.new`];
  try {
    await install(partial, [CLI], await pack(all, [], scratch));
  } finally {
    rmSync(scratch, { recursive: true });
  }
  const needed = Object.keys(ADDONS).filter((name) => ADDONS[name]?.systems.includes(process.platform));
  await Promise.all(
    needed.map(async (name) => {
      const folder = join(partial, "node_modules", name);
      await run(folder, [process.execPath, "dist/build-addon.js"]);
      rmSync(join(folder, "build/objects"), { recursive: true });
    }),
  );
  renameSync(partial, INSTALLED);
}
