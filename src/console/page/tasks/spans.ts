import { textOf } from '../../../protocol/parts.ts';
import {
  describeState,
  isInterrupted,
  isSettled,
  isTerminal,
  statusOf,
} from '../../../protocol/task-state.ts';
import type { TaskState } from '../../../protocol/types.ts';
import type { Timing } from '../../api/types.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { type Tone, toneOf } from '../ui/badge.tsx';
import { formatTime, pluralize, timeOf } from '../ui/format.ts';

/** One row of a timeline. It is an instant if `from` equals `to`, and its time is unknown if both are absent. */
export interface Span {
  kind: 'state' | 'note' | Timing['kind'];
  name: string;
  tone?: Tone;
  detail?: string;
  from?: number;
  to?: number;
  /** The task waits for its caller. */
  waits?: boolean;
  /** The task waits, or is finished. */
  settles?: boolean;
  /** It happened at some time up to `to`. */
  inexact?: boolean;
}

function stateSpans(events: ReceivedEvent[], now: number): Span[] {
  const spans: Span[] = [];
  let last: { state: TaskState; span: Span } | undefined;
  for (const { event, at } of events) {
    const status = statusOf(event);
    if (!status) continue;
    const { state } = status;
    const from = timeOf(status.timestamp) ?? at;
    const text = textOf(status.message).slice(0, 300);
    const isProgress = state === 'TASK_STATE_WORKING';
    if (state !== last?.state) {
      if (last?.span.from !== undefined) last.span.to = Math.max(from ?? 0, last.span.from);
      const to = from === undefined || isTerminal(state) ? from : Math.max(from, now);
      const detail = isProgress ? undefined : text;
      const span: Span = {
        kind: 'state',
        name: describeState(state),
        tone: toneOf(state),
        detail,
        from,
        to,
        waits: isInterrupted(state),
        settles: isSettled(state),
      };
      last = { state, span };
      spans.push(span);
    }
    if (isProgress && text && event.statusUpdate) spans.push({ kind: 'note', name: text, from, to: from });
  }
  return spans;
}

/** An artifact's events have no time. If no timing was recorded for it, the next status gives its latest possible time. */
function artifactSpans(events: ReceivedEvent[], marks: Timing[], now: number): Span[] {
  const found = new Map<string, { name: string; chunks: number; from?: number; to?: number; by?: number }>();
  const beforeNextStatus = new Set<{ by?: number }>();
  for (const { event, at } of events) {
    const update = event.artifactUpdate;
    for (const { artifactId, name } of update ? [update.artifact] : (event.task?.artifacts ?? [])) {
      if (!update && found.has(artifactId)) continue;
      const one = found.get(artifactId) ?? { name: name || artifactId, chunks: 0, from: update && at };
      found.set(artifactId, Object.assign(one, { chunks: one.chunks + 1, to: update && at, by: undefined }));
      beforeNextStatus.add(one);
    }
    const status = statusOf(event);
    if (!status) continue;
    for (const one of beforeNextStatus) one.by = timeOf(status.timestamp) ?? at;
    beforeNextStatus.clear();
  }
  const recorded = new Map(marks.filter(({ kind }) => kind === 'artifact').map((mark) => [mark.name, mark]));
  return [...found].map(([id, { name, chunks, by, ...seen }]) => {
    const { from, to } = recorded.get(id) ?? seen;
    // A chunk reaches the page later than it was made.
    const end = Math.min(to ?? by ?? now, by ?? Number.MAX_VALUE);
    const detail = chunks > 1 ? pluralize(chunks, 'chunk') : undefined;
    return {
      kind: 'artifact',
      name,
      detail,
      from: Math.min(from ?? end, end),
      to: end,
      inexact: (from ?? to) === undefined,
    };
  });
}

function timingSpan({ kind, name, from, to, attempts = 1, error }: Timing, now: number): Span {
  if (kind === 'sleep' && to !== undefined) {
    const at = Math.min(to, now);
    return { kind, name, detail: `until ${formatTime(to)}`, from: at, to: at };
  }
  const detail = [attempts > 1 && pluralize(attempts, 'attempt'), error].filter(Boolean).join(': ');
  return { kind, name, detail, from, to, tone: error === undefined ? undefined : 'bad' };
}

/** Returns the spans in order of time. Those with no time come last. */
export function spansOf(events: ReceivedEvent[], marks: Timing[], now: number): Span[] {
  const states = stateSpans(events, now);
  // Work comes before a state that ends its turn in the same millisecond, and the states keep their order.
  const late = new Set<Span | undefined>();
  for (const [index, span] of states.entries()) {
    const before = states[index - 1];
    if (span.settles || (late.has(before) && before?.from === span.from)) late.add(span);
  }
  const until = states.findLast(({ kind }) => kind === 'state')?.to ?? now;
  const work = marks.filter(({ kind }) => kind !== 'artifact').map((mark) => timingSpan(mark, until));
  const startOf = ({ from }: Span) => from ?? Number.MAX_VALUE;
  return [...states, ...work, ...artifactSpans(events, marks, now)].sort(
    (a, b) => startOf(a) - startOf(b) || Number(late.has(a)) - Number(late.has(b)),
  );
}
