import { libraryWithAddon } from "../../tools/tsup.ts";

export default libraryWithAddon({ index: "src/index.ts", gpu: "src/gpu/index.ts" });
