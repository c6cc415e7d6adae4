import { library } from "../../tools/tsup.ts";

export default { ...library(), entry: { index: "src/index.ts", "pdf-worker": "src/pdf-worker.ts" } };
