import { library } from "../../tools/tsup.ts";

export default library({ index: "src/index.ts", conformance: "src/conformance/index.ts" });
