export type { Clock, Drive, DriveReadOptions, Extent, Lease, Offset, Pool } from "../index.ts";
export { type SimulatedDrive, type SimulatedDriveOptions, Simulation } from "./simulation.ts";
