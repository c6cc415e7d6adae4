import { libraryWithAddon } from "../../tools/tsup.ts";

export default libraryWithAddon();
