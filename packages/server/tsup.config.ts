import { library } from "../../tools/tsup.ts";

export default library({ index: "src/index.ts", internal: "src/internal/index.ts" });
