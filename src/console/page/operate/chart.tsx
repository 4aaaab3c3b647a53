import type { CallCounts } from '../../api/types.ts';
import { formatTime, percent, pluralize } from '../ui/format.ts';

/** Rounds up to an even round number, so that the axis's middle label is a whole number. */
function axisMaximum(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return unit * ([2, 4, 6, 8].find((steps) => steps * unit >= most) ?? 10);
}

/** A column for each bucket, with its errors at the bottom. */
export function Chart({ buckets, label }: { buckets: CallCounts['buckets']; label: string }) {
  const top = axisMaximum(Math.max(...buckets.map(({ calls }) => calls)));
  const times = [0, 0.5, 1].map((share) => buckets[Math.round(share * (buckets.length - 1))]?.at ?? 0);
  return (
    <div class="chart muted" role="img" aria-label={label}>
      <div class="y column">
        {[top, top / 2, 0].map((count) => (
          <span key={count}>{count.toLocaleString()}</span>
        ))}
      </div>
      <div class="columns">
        {buckets.map(({ at, calls, errors }) => (
          <div
            key={at}
            class="column"
            title={`${formatTime(at)}: ${pluralize(calls, 'call')}, ${pluralize(errors, 'error')}`}
          >
            {calls > errors && <span class="busy" style={{ height: percent((calls - errors) / top) }} />}
            {errors > 0 && <span class="bad" style={{ height: percent(errors / top) }} />}
          </div>
        ))}
      </div>
      <div class="x">
        {times.map((at) => (
          <span key={at}>{formatTime(at)}</span>
        ))}
      </div>
    </div>
  );
}
