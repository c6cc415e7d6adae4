import { library } from "../../tools/tsup.ts";

export default { ...library(), entry: { index: "src/index.ts", "validate-worker": "src/schema/validate-worker.ts" } };
