// Runs K3's full shape on a pool of synthetic weights, to time a machine without 1.5 TB of downloads.
export { SyntheticPool } from "./pool.ts";
export { type Measurement, Rehearsal, type SharedMeasurement } from "./rehearsal.ts";
