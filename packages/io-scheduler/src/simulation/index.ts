export type { Clock, Drive, DriveReadOptions, Extent, Lease, Pool } from "../index.ts";
export { type SimulatedDrive, type SimulatedDriveOptions, Simulation } from "./simulation.ts";
