import { library } from "../../tools/tsup.ts";

export default library({ index: "src/index.ts", synthetic: "src/synthetic/index.ts" });
