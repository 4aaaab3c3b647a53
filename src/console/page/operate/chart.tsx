import type { CallCounts } from '../../api/types.ts';
import { counted, moment, percent } from '../ui/format.ts';

/** The least round number, with a whole half, that is not below this one. */
function ceiling(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return unit * ([2, 4, 6, 8].find((steps) => steps * unit >= most) ?? 10);
}

/** A column for each bucket, with its errors at the foot. */
export function Chart({ buckets, label }: { buckets: CallCounts['buckets']; label: string }) {
  const top = ceiling(Math.max(...buckets.map(({ calls }) => calls)));
  const times = [0, 0.5, 1].map((share) => buckets[Math.round(share * (buckets.length - 1))]?.at ?? 0);
  return (
    <div class="chart" role="img" aria-label={label}>
      <div class="y">
        {[top, top / 2, 0].map((count) => (
          <span key={count}>{count.toLocaleString()}</span>
        ))}
      </div>
      <div class="columns">
        {buckets.map(({ at, calls, errors }) => (
          <div key={at} title={`${moment(at)}: ${counted(calls, 'call')}, ${counted(errors, 'error')}`}>
            {calls > errors && <span class="busy" style={{ height: percent((calls - errors) / top) }} />}
            {errors > 0 && <span class="bad" style={{ height: percent(errors / top) }} />}
          </div>
        ))}
      </div>
      <div class="x">
        {times.map((at) => (
          <span key={at}>{moment(at)}</span>
        ))}
      </div>
    </div>
  );
}
