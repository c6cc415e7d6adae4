// tools/drive-rig as an object that takes itself down.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SCRIPT = fileURLToPath(new URL("../../tools/drive-rig", import.meta.url));
const CANNOT_RUN = 77;

export class Rig implements Disposable {
  readonly paths: readonly string[];

  private constructor(
    private readonly folder: string,
    drives: number,
  ) {
    this.paths = Array.from({ length: drives }, (_, index) => join(folder, `d${index}`));
    process.on("exit", this[Symbol.dispose]);
  }

  /** Undefined where the rig cannot run: it needs Linux, root, FUSE and loop devices. */
  static up(megabytesPerSecond: readonly number[]): Rig | undefined {
    if (process.platform !== "linux") return undefined;
    const folder = mkdtempSync(join(tmpdir(), "k3-rig-"));
    const args = [SCRIPT, "up", folder, ...megabytesPerSecond.map(String)];
    const { status, stderr } = spawnSync("bash", args, { encoding: "utf8" });
    if (status === 0) return new Rig(folder, megabytesPerSecond.length);
    rmSync(folder, { recursive: true, force: true });
    if (status === CANNOT_RUN) return undefined;
    throw new Error(`Cannot bring the rig up: ${stderr}`);
  }

  /** 0 stalls the drive. */
  rate(drive: number, megabytesPerSecond: number): void {
    execFileSync("bash", [SCRIPT, "rate", this.folder, `${drive}`, `${megabytesPerSecond}`]);
  }

  set(drive: number, action: "fail" | "unplug" | "heal"): void {
    execFileSync("bash", [SCRIPT, action, this.folder, `${drive}`]);
  }

  readonly [Symbol.dispose] = (): void => {
    process.off("exit", this[Symbol.dispose]);
    execFileSync("bash", [SCRIPT, "down", this.folder]);
  };
}
