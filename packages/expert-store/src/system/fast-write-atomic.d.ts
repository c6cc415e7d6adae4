declare module "fast-write-atomic" {
  const atomic: { promise(path: string, bytes: Buffer): Promise<void> };
  export default atomic;
}
