import { library } from "../../tools/tsup.ts";

export default library({ index: "src/index.ts", gpu: "src/gpu/index.ts" });
