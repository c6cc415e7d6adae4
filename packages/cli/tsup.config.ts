import { library } from "../../tools/tsup.ts";

export default { ...library({ main: "src/main.ts" }), dts: false };
