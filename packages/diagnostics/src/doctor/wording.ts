// A diagnosis as text.

import type { Trial } from "@k3-engine/moe-runtime/internal";
import bytes from "pretty-bytes";
import prettyMs from "pretty-ms";
import type { Change } from "./advice.ts";
import type { Diagnosis } from "./diagnosis.ts";
import type { DriveFacts } from "./drives.ts";
import { PROMPT_TOKENS, routesLikeK3 } from "./estimate.ts";

/** Below this, a checkpoint's shards and copies may not all stay open. */
const FEW_DESCRIPTORS = 1024;

const percent = (share: number): string => `${Math.round(100 * share)}%`;
const rounded = (value: number): number => Number(value.toPrecision(2));
const time = (seconds: number): string => prettyMs(rounded(seconds) * 1000, { unitCount: 2 });

function modelLines({ model: { trunkBytes, experts, download, checksummedShare } }: Diagnosis): string[] {
  const count = (experts.layers * experts.perLayer).toLocaleString("en");
  const lines = [
    `${bytes(trunkBytes)} of trunk, and ${experts.layers > 0 ? `${count} experts of ${bytes(experts.bytesEach)}` : "no experts"}`,
  ];
  if (download) {
    lines.push(
      `Not downloaded. About ${bytes(download.bytes)}, which ${download.fits ? "fits" : "does not fit"} on these drives.`,
    );
  }
  if (checksummedShare === 1) lines.push("Checksums are recorded.");
  else if (checksummedShare !== undefined) {
    lines.push(`! ${checksummedShare > 0 ? "Some" : "All"} checksums are missing. Record them with \`k3 verify\`.`);
  }
  return lines;
}

function machineLines({ machine }: Diagnosis): string[] {
  const { swap, hugePages, descriptorLimit } = machine;
  const settings = [
    swap && (swap.totalBytes > 0 ? `swap ${bytes(swap.usedBytes)} used of ${bytes(swap.totalBytes)}` : "no swap"),
    hugePages && `huge pages ${hugePages}`,
    descriptorLimit && `up to ${descriptorLimit} open files`,
  ];
  return [
    machine.system,
    `${machine.processor}, ${machine.cores} ${machine.cores === 1 ? "core" : "cores"}`,
    `${bytes(machine.availableBytes)} of ${bytes(machine.totalBytes)} of memory is available (${machine.limitedBy})`,
    `Settings: ${settings.filter(Boolean).join(", ")}`,
    ...machine.otherEngines.map(
      ({ pid, plannedBytes }) =>
        `! Another k3 (process ${pid}) plans to use ${bytes(plannedBytes)}, and may lower the rates below.`,
    ),
    ...(hugePages === "never" ? ["! Without huge pages, loading and reading take more processor time."] : []),
    ...(descriptorLimit && descriptorLimit < FEW_DESCRIPTORS ? ["! Allow more open files with `ulimit -n`."] : []),
  ];
}

function driveLines(drive: DriveFacts): string[] {
  const { path, holding, sameDeviceAs, bytesPerSecond } = drive;
  const role = {
    model: `holds ${[holding?.holdsTrunk && "the trunk", holding?.share && `${percent(holding.share)} of the experts`].filter(Boolean).join(" and ")}`,
    download: "for the download",
    empty: "holds nothing of this model",
    trunkCopy: "for the copy of the trunk, if that takes at most half of the free space",
  }[drive.role];
  const mode = drive.ioMode === "direct" ? "direct reads" : "! through the page cache, so the rate may be the cache's";
  const details = sameDeviceAs
    ? [`${drive.role === "trunkCopy" ? "" : "! "}On the same device as ${sameDeviceAs}, so it adds no speed or space.`]
    : [
        bytesPerSecond === undefined
          ? `! Not measured. ${drive.whyNotMeasured}`
          : `${bytes(bytesPerSecond)}/s on ${drive.measuredOn}, ${mode}`,
        `${bytes(drive.freeBytes)} free${drive.fileSystem ? `, ${drive.fileSystem}` : ""}`,
        ...drive.traps.map((trap) => `! ${trap}`),
      ];
  return [`${path}: ${role}`, ...details.map((line) => `  ${line}`)];
}

function backendLines({ backend, model }: Diagnosis): string[] {
  const { name, gpu, selfTest, formats, kernels, busBytesPerSecond } = backend;
  const rate = (part: keyof typeof kernels): string =>
    `${formats[part]} ${part}: ${bytes(kernels[part].oneRow)}/s of weights for one token, ` +
    `${bytes(kernels[part].manyRows)}/s in a prompt`;
  return [
    gpu ? name : `${name}. No GPU was tried.`,
    `Self-test: ${selfTest.cases - selfTest.failures.length} of ${selfTest.cases} checks agree with the reference.`,
    ...selfTest.failures.map((failure) => `! ${failure}`),
    rate("trunk"),
    ...(model.experts.layers > 0 ? [rate("experts")] : []),
    ...(busBytesPerSecond ? [`Weights in the host's memory reach the GPU at ${bytes(busBytesPerSecond)}/s`] : []),
  ];
}

/** All that we need to know of a GPU that we cannot try ourselves. */
export function gpuLines({ kind, device, checks, failure }: Trial): string[] {
  const passed = checks.filter((check) => check.failure === undefined).length;
  return [
    ...(device ? [device.name, ...device.details] : []),
    ...checks.map(({ name, error, failure }) =>
      failure === undefined ? `ok ${name}: error ${error?.toExponential(1)}` : `! ${name}: ${failure}`,
    ),
    failure === undefined
      ? `Self-test: ${passed} of ${checks.length} checks agree with the CPU.`
      : `! ${kind} cannot be used, so \`backend: "auto"\` computes on the CPU. ${failure}`,
    ...(kind === "metal" || failure !== undefined ? ["Please send us this report, with the Machine section."] : []),
  ].flatMap((line) => line.split("\n"));
}

function planLines({ memory: { plan, refusal } }: Diagnosis): string[] {
  if (!plan) return `! ${refusal}`.split("\n");
  const { trunk, sequences, pass, readBuffers, cache, process } = plan.bytes;
  const lines = [
    `${bytes(plan.totalBytes)} of ${bytes(plan.budgetBytes)} (${plan.budgetSource})`,
    `Trunk ${bytes(trunk)}, sequence ${bytes(sequences)}, pass ${bytes(pass)}, read buffers ${bytes(readBuffers)}, ` +
      `process ${bytes(process)}`,
    `Cache ${bytes(cache)}, for ${plan.cachedExperts - (plan.card?.cachedExperts ?? 0)} experts`,
  ];
  if (plan.card) {
    const { budgetBytes, bytes: on, cachedExperts, hostLayers } = plan.card;
    lines.push(
      `In GPU memory, of ${bytes(budgetBytes)}: trunk ${bytes(on.trunk)}, sequence ${bytes(on.sequences)}, ` +
        `pass ${bytes(on.pass)}, cache ${bytes(on.cache)} for ${cachedExperts} experts`,
    );
    if (hostLayers.length > 0) {
      lines.push(`! ${hostLayers.length} layers do not fit in GPU memory, and cross the bus for each token.`);
    }
  }
  if (plan.isPacked) lines.push("The exact trunk is packed, with no weight changed, to leave more room.");
  if (plan.streamedLayers.length > 0) {
    lines.push(
      `! ${plan.streamedLayers.length} layers (${bytes(plan.streamedBytes)}) do not fit, and stream for each token.`,
    );
  }
  return lines;
}

const TOO_SMALL = " at the very most: sampling and other fixed costs, which this leaves out, decide so small a model";

function estimateLines({ estimate, memory, model }: Diagnosis): string[] {
  if (!estimate) return [`None, since ${memory.plan ? "a drive could not be measured" : "the plan is refused"}.`];
  const { tokensPerSecond, firstTokenSeconds, hitRate, bytesPerToken, seconds } = estimate;
  const pace = tokensPerSecond < 1 ? ` (${time(1 / tokensPerSecond)} a token)` : "";
  const routes = routesLikeK3(model.experts) ? "replayed synthetic routes" : "a small model's routes";
  return [
    `Decode: about ${rounded(tokensPerSecond)} tokens/s${pace}${tokensPerSecond > 50 ? TOO_SMALL : ""}`,
    `First token after a prompt of ${PROMPT_TOKENS}: about ${time(firstTokenSeconds)}, once loaded`,
    `A token reads ${bytes(Math.round(bytesPerToken))}` +
      (model.experts.layers > 0 ? `, with ${percent(hitRate)} cache hits as on ${routes}` : ""),
    `Its parts overlap: expert reads ${time(seconds.expertReads)}, trunk reads ${time(seconds.trunkReads)}, ` +
      `compute ${time(seconds.compute)}`,
  ];
}

function adviceLines({ advice, estimate }: Diagnosis): string[] {
  const describe = ({ text, gain }: Change): string =>
    gain === undefined ? text : `${text} Decode would be about ${gain.toFixed(gain < 1.2 ? 2 : 1)} times as fast.`;
  if (advice.length === 0) return [estimate ? "No single change gains 5%." : "Name a drive that can be measured."];
  const [first, second] = advice;
  // What stops a run says nothing of its speed, so the next step is shown too.
  return [describe(first), ...(first.gain === undefined && second ? [`Then: ${describe(second)}`] : [])]
    .join("\n")
    .split("\n");
}

export function diagnosisToText(diagnosis: Diagnosis): string {
  const sections: [string, string[]][] = [
    [`Model: ${diagnosis.model.name}`, modelLines(diagnosis)],
    ["Machine", machineLines(diagnosis)],
    ["Drives", diagnosis.drives.flatMap(driveLines)],
    ["Warnings", diagnosis.warnings.map((warning) => `! ${warning}`)],
    ["GPU", diagnosis.backend.gpu ? gpuLines(diagnosis.backend.gpu) : []],
    ["Backend", backendLines(diagnosis)],
    [`Memory plan, for ${diagnosis.memory.tokens} tokens`, planLines(diagnosis)],
    ["Speed (an estimate, not a run)", estimateLines(diagnosis)],
    ["What would help most", adviceLines(diagnosis)],
  ];
  return sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [title, ...lines].join("\n  "))
    .join("\n\n");
}
