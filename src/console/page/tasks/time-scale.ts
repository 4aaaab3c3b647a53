import type { Span } from './spans.ts';

/** A shortened wait is drawn this long at most, as a share of the time that the task was active. */
const WAIT_SHARE = 0.2;

export interface TimeScale {
  start: number;
  end: number;
  /** The waits that are long enough to be shortened. */
  longWaits: Span[];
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

/** A wait for the caller can be so long that the agent's work is too small to see, so such waits can be drawn shorter. */
export function timeScale(spans: Span[], shorten: boolean): TimeScale | undefined {
  const times = spans.flatMap(({ from, to }) => [from ?? [], to ?? []].flat());
  if (times.length === 0) return undefined;
  const start = times.reduce((a, b) => Math.min(a, b));
  const end = times.reduce((a, b) => Math.max(a, b));
  const lengthOf = ({ from = 0, to = 0 }: Span) => to - from;
  const waits = spans.filter((span) => span.waits);
  const longest = Math.max(
    1,
    (end - start - waits.reduce((sum, wait) => sum + lengthOf(wait), 0)) * WAIT_SHARE,
  );
  const longWaits = waits.filter((wait) => lengthOf(wait) > longest);

  const points: [time: number, drawn: number][] = [[start, 0]];
  let cut = start;
  for (const { from = 0, to = 0 } of shorten ? longWaits : []) {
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
