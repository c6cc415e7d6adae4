import { library } from "../../tools/tsup.ts";

export default library({
  index: "src/index.ts",
  rehearsal: "src/rehearsal/index.ts",
  synthetic: "src/synthetic/index.ts",
});
