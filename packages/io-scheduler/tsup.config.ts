import { libraryWithAddon } from "../../tools/tsup.ts";

export default libraryWithAddon({
  index: "src/index.ts",
  instruments: "src/instruments/index.ts",
  internal: "src/internal/index.ts",
  simulation: "src/simulation/index.ts",
});
