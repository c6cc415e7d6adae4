import { library } from "../../tools/tsup.ts";

const entries = { index: "src/index.ts", internal: "src/internal/index.ts" };

export default { ...library(entries), entry: { ...entries, "gpu-trial": "src/backends/trial-child.ts" } };
