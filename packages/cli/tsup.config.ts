import { library } from "../../tools/tsup.ts";

export default { ...library({ main: "src/main.ts", "gpu-trial": "src/backends/trial-child.ts" }), dts: false };
