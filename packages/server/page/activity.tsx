// What the machine is doing: requests, batches, and plots of the last five minutes.
import type { Sample } from "../src/http/page-data.ts";
import { server } from "./server.ts";
import { bytes, count, describeRequest, describeTask, rounded, type Work } from "./wording.ts";

const SPAN_MS = 300_000;
const SHORTEST_SPAN_MS = 60_000;
/** A slow model's tokens come less often than the samples, so each point is a mean over several. */
const WINDOW = 8;
const MOST_SHOWN = 8;

export function Progress({ work: { title, detail, share } }: { work: Work }) {
  return (
    <div class="work">
      <div>
        <b>{title}</b> <span>{detail}</span>
      </div>
      {share !== undefined && <progress value={share} aria-label={title} />}
    </div>
  );
}

export function Activity() {
  const { requests = [], tasks = [] } = server.trouble ? {} : (server.status ?? {});
  const waiting = requests.filter(({ step }) => step === "waiting").length;
  const drives = Object.keys(server.samples.at(-1)?.driveBytes ?? {});
  const perSecond = (read: (sample: Sample) => number) => (from: Sample, to: Sample) =>
    (1000 * (read(to) - read(from))) / (to.ms - from.ms);
  const hitRate = (from: Sample, to: Sample): number =>
    (to.cacheHits - from.cacheHits) / (to.cacheHits + to.expertReads - from.cacheHits - from.expertReads);
  return (
    <aside aria-label="Activity">
      <h2>
        Requests{" "}
        <span>{requests.length > 0 ? `${requests.length - waiting} running, ${waiting} waiting` : "none"}</span>
      </h2>
      {requests.slice(0, MOST_SHOWN).map((state, at) => (
        <div key={at} class="card">
          <Progress work={describeRequest(state)} />
          <small>{state.route === "/page" ? "Chat on the page" : state.route}</small>
        </div>
      ))}
      {requests.length > MOST_SHOWN && <small>and {count(requests.length - MOST_SHOWN, "later request")}</small>}
      <h2>Batches and transfers {tasks.length === 0 && <span>none</span>}</h2>
      {tasks.slice(0, MOST_SHOWN).map((task, at) => (
        <div key={at} class="card">
          <Progress work={describeTask(task)} />
        </div>
      ))}
      {tasks.length > MOST_SHOWN && <small>and {tasks.length - MOST_SHOWN} more</small>}
      <h2>Speed</h2>
      <Plot title="Tokens a second" measure={perSecond(({ tokens }) => tokens)} show={rounded} />
      <Plot title="Cache hits" measure={hitRate} show={(share) => `${Math.round(100 * share)}%`} top={1} />
      {drives.length > 0 && <h2>Drives</h2>}
      {drives.map((path) => (
        <Plot
          key={path}
          title={path.replace(/\/snapshots\/[0-9a-f]{40}$/, "")}
          measure={perSecond(({ driveBytes }) => driveBytes[path])}
          show={(rate) => `${bytes(rate)}/s`}
        />
      ))}
    </aside>
  );
}

interface PlotProps {
  readonly title: string;
  /** Not a number where there is nothing to measure. */
  measure(from: Sample, to: Sample): number;
  show(value: number): string;
  readonly top?: number;
}

function Plot({ title, measure, show, top: fixedTop }: PlotProps) {
  const { samples } = server;
  const endMs = samples.at(-1)?.ms ?? 0;
  const spanMs = Math.min(SPAN_MS, Math.max(SHORTEST_SPAN_MS, endMs - (samples[0]?.ms ?? 0)));
  const values = samples.map((sample, at) => measure(samples[Math.max(0, at - WINDOW)], sample));
  // A restarted server counts from zero again.
  const isKnown = (value?: number): value is number => value !== undefined && value >= 0;
  const peak = Math.max(0, ...values.filter(isKnown));
  const top = fixedTop ?? (1.15 * peak || 1);
  let [line, area] = ["", ""];
  for (const [at, value] of values.entries()) {
    if (!isKnown(value)) continue;
    const [x, y] = [100 - (100 * (endMs - samples[at].ms)) / spanMs, 100 - (98 * value) / top];
    const isFirst = !isKnown(values[at - 1]);
    line += `${isFirst ? "M" : "L"}${x} ${y}`;
    area += `${isFirst ? `M${x} 100` : ""}L${x} ${y}${isKnown(values[at + 1]) ? "" : "V100Z"}`;
  }
  const latest = values.at(-1);
  return (
    <figure class="card">
      <figcaption>
        <span title={title}>
          <bdi>{title}</bdi>
        </span>
        <b>{isKnown(latest) ? show(latest) : "–"}</b>
      </figcaption>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
        <path class="area" d={area} />
        <path class="line" d={line} />
      </svg>
      <small>
        <span>last {Math.round(spanMs / 60_000)} min</span>
        <span>{peak > 0 && `peak ${show(peak)}`}</span>
      </small>
    </figure>
  );
}
