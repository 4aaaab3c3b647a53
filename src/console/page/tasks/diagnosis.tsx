/** What an operator looks for first: why a task failed, or what it waits for. */
import { textOf } from '../../../protocol/parts.ts';
import type { Task } from '../../../protocol/types.ts';
import type { TaskDetails, Timing } from '../../api/types.ts';
import { CopyButton } from '../ui/buttons.tsx';
import { formatDuration, formatTime } from '../ui/format.ts';
import { describeRemote } from './spans.ts';

export function Failure({ task, details }: { task: Task; details: TaskDetails | undefined }) {
  const { failure } = details ?? {};
  const told = textOf(task.status.message);
  if (!failure && !told) return null;
  return (
    <section class="diagnosis panel stack bad" aria-label="Error">
      <header class="line">
        <h3 class="grow verbatim">{failure ? `${failure.name}: ${failure.message}` : told}</h3>
        {failure && <CopyButton text={failure.stack} />}
      </header>
      {failure && (
        <>
          {failure.stack !== failure.message && <pre class="listing">{failure.stack}</pre>}
          <small>Only operators see this. The caller was told: {told}</small>
        </>
      )}
    </section>
  );
}

export function Hold({ hold, version }: { hold: Timing; version: string | undefined }) {
  return (
    <section class="diagnosis panel stack bad" aria-label="On hold">
      <h3>On hold since {formatTime(hold.from ?? 0)}: the code no longer fits this task</h3>
      <pre>{hold.name}</pre>
      <small>
        {version && `It last ran on version ${version}. `}It goes on by itself once code that fits is
        deployed.
      </small>
    </section>
  );
}

function timesOf({ kind, from, until }: Timing, now: number): string {
  const ends = kind === 'sleep' ? 'until' : kind === 'retry' ? 'next attempt at' : 'times out at';
  const left = until === undefined ? 0 : until - now;
  return [
    from !== undefined && `since ${formatTime(from)} (${formatDuration(Math.max(0, now - from))})`,
    until !== undefined &&
      `${ends} ${formatTime(until)} (${left > 0 ? `in ${formatDuration(left)}` : 'due'})`,
  ]
    .filter(Boolean)
    .join(', ');
}

export function OpenWaits({ timings, now }: { timings: Timing[]; now: number }) {
  if (!timings.some(({ isOpen }) => isOpen)) return null;
  return (
    <section class="diagnosis panel stack wait" aria-label="Waiting for">
      <h3>Waiting for</h3>
      <ul class="bare-list stack">
        {timings.map(
          (timing, index) =>
            timing.isOpen && (
              <li key={index} class={`of-${timing.kind}`} style={{ paddingLeft: `${timing.depth ?? 0}rem` }}>
                <span class="kind">{timing.kind}</span> <bdi>{timing.name}</bdi>
                {timing.attempt !== undefined && `, attempt ${timing.attempt}`}
                <small>{timesOf(timing, now)}</small>
                {timing.remote && <small>{describeRemote(timing.remote)}</small>}
                {timing.kind === 'retry' && <small class="bad">{timings[index - 1]?.error?.message}</small>}
              </li>
            ),
        )}
      </ul>
    </section>
  );
}
