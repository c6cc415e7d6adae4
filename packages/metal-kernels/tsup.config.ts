import { libraryWithAddon } from "../../tools/tsup.ts";

export default libraryWithAddon({ index: "src/index.ts", internal: "src/internal/index.ts" });
