// Each test file gets empty settings and caches, so that tests neither see nor change the user's.
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll } from "vitest";
import { fixture } from "./fixtures.ts";

const outerTemporary = tmpdir();
const root = mkdtempSync(join(outerTemporary, "k3-"));
// As on macOS, where /var is a link to /private/var, a temporary path is not its own real path.
mkdirSync(join(root, "real"));
symlinkSync("real", join(root, "link"));
const home = join(root, "link");
process.env.TMPDIR = home;
for (const kind of ["CONFIG", "STATE", "DATA", "CACHE"])
  process.env[`XDG_${kind}_HOME`] = join(home, kind.toLowerCase());
if (!process.env.K3_REAL_MODELS) {
  // No test sees the user's token or models, or reaches the real hub: nothing listens on port 1.
  for (const name of Object.keys(process.env))
    if (/^(HF_|HUGGING_?FACE_|TRANSFORMERS_OFFLINE$|(https?|all|no)_proxy$)/i.test(name)) delete process.env[name];
  process.env.HF_HOME = join(home, "huggingface");
  process.env.HF_ENDPOINT = "http://127.0.0.1:1";
}
for (const name of ["K3_QUEUE", "K3_API_KEY", "K3_STATE", "K3_TRUNK_COPY"]) delete process.env[name];
// `k3 batch` and `k3 work` would otherwise keep the real machine awake.
process.env.PATH = fixture("stand-ins") + delimiter + process.env.PATH;
afterAll(() => {
  process.env.TMPDIR = outerTemporary;
  rmSync(root, { recursive: true, force: true });
});
