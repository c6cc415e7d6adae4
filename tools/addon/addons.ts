export interface AddonSpec {
  readonly name: string;
  /** The values of `process.platform` on which it is of use. */
  readonly systems: readonly string[];
}

/** By the name of the package that holds it. */
export const ADDONS: Partial<Record<string, AddonSpec>> = {
  "@k3-engine/io-scheduler": { name: "io", systems: ["linux", "darwin"] },
  "@k3-engine/cpu-kernels": { name: "cpu", systems: ["linux", "darwin"] },
  "@k3-engine/metal-kernels": { name: "metal", systems: ["darwin"] },
  "@k3-engine/cuda-kernels": { name: "cuda", systems: ["linux"] },
};
