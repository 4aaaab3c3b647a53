import type { Span } from './spans.ts';

/** A shortened wait is drawn this long at most, as a share of the time that the task was active. */
const WAIT_SHARE = 0.2;

type Stretch = { from: number; to: number };

export interface TimeScale {
  start: number;
  end: number;
  /** The idle stretches that are long enough to be shortened. */
  longWaits: Stretch[];
  /** Maps a time to a position, from 0 at `start` to 1 at `end`. */
  place(time: number): number;
  timeAt(place: number): number;
}

/** Linear interpolation between points whose x and y both increase. */
function interpolate(points: [number, number][], x: number): number {
  const index = Math.max(
    1,
    points.findIndex(([at], place) => at >= x || place === points.length - 1),
  );
  const [[x0, y0], [x1, y1]] = points.slice(index - 1) as [[number, number], [number, number]];
  return x1 === x0 ? y1 : y0 + ((x - x0) * (y1 - y0)) / (x1 - x0);
}

/** The stretches between one row's start or end and the next, in which something waits and nothing works. */
function idleStretches(spans: Span[]): Stretch[] {
  const changes = spans.flatMap(({ from, to, waits, works }) => {
    const counts = { waits: waits ? 1 : 0, works: works ? 1 : 0 };
    if (from === undefined || to === undefined) return [];
    return [
      { at: from, ...counts },
      { at: to, waits: -counts.waits, works: -counts.works },
    ];
  });
  const stretches: Stretch[] = [];
  let [from, waiting, working] = [0, 0, 0];
  for (const { at, waits, works } of changes.sort((a, b) => a.at - b.at)) {
    if (at > from && waiting > 0 && working === 0) stretches.push({ from, to: at });
    [from, waiting, working] = [at, waiting + waits, working + works];
  }
  return stretches;
}

/** A wait can be so long that the agent's work is too small to see, so such waits can be drawn shorter. */
export function timeScale(spans: Span[], shorten: boolean): TimeScale | undefined {
  const times = spans.flatMap(({ from, to }) => [from ?? [], to ?? []].flat());
  if (times.length === 0) return undefined;
  const start = times.reduce((a, b) => Math.min(a, b));
  const end = times.reduce((a, b) => Math.max(a, b));
  const lengthOf = ({ from, to }: Stretch) => to - from;
  const waits = idleStretches(spans);
  const longest = Math.max(
    1,
    (end - start - waits.reduce((sum, wait) => sum + lengthOf(wait), 0)) * WAIT_SHARE,
  );
  const longWaits = waits.filter((wait) => lengthOf(wait) > longest);

  const points: [time: number, drawn: number][] = [[start, 0]];
  let cut = start;
  for (const { from, to } of shorten ? longWaits : []) {
    points.push([from, from - cut], [to, from - cut + longest]);
    cut += to - from - longest;
  }
  points.push([end, end - cut]);
  const width = end - cut || 1;
  const inverse = points.map(([time, drawn]): [number, number] => [drawn, time]);
  return {
    start,
    end,
    longWaits,
    place: (time) => interpolate(points, time) / width,
    timeAt: (place) => interpolate(inverse, place * width),
  };
}
