import { WAIT_KINDS } from '../../../agent/journal/waiting-for.ts';
import { textOf } from '../../../protocol/parts.ts';
import { artifactKey, isFromCaller } from '../../../protocol/task-fold.ts';
import {
  describeState,
  isInterrupted,
  isSettled,
  isTerminal,
  statusOf,
} from '../../../protocol/task-state.ts';
import type { TaskState } from '../../../protocol/types.ts';
import { RETRY_OF } from '../../../runtime/driver.ts';
import { shorten } from '../../../support/text.ts';
import type { ShownError, TaskDetails, Timing } from '../../api/types.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { type Tone, toneOf } from '../ui/badge.tsx';
import { formatTime, formatTokens, pluralize, timeOf } from '../ui/format.ts';

const WAITS: readonly string[] = [...WAIT_KINDS, 'retry'];

/** One row of a timeline. It is an instant if `from` equals `to`, and its time is unknown if both are absent. */
export interface Span {
  kind: 'state' | 'note' | 'interruption' | Timing['kind'];
  name: string;
  tone?: Tone;
  detail?: string;
  from?: number;
  to?: number;
  depth?: number;
  error?: ShownError;
  artifactId?: string;
  isOpen?: boolean;
  /** A stretch of time in which something waits, and nothing works, may be drawn short. */
  waits?: boolean;
  works?: boolean;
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
    const text = shorten(textOf(status.message), 300);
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
function artifactSpans(events: ReceivedEvent[], recorded: Map<string, Span>, now: number): Span[] {
  const found = new Map<
    string,
    { name: string; isCallers: boolean; chunks: number; from?: number; to?: number; by?: number }
  >();
  const beforeNextStatus = new Set<{ by?: number }>();
  for (const { event, at } of events) {
    const update = event.artifactUpdate;
    for (const artifact of update ? [update.artifact] : (event.task?.artifacts ?? [])) {
      const key = artifactKey(artifact);
      if (!update && found.has(key)) continue;
      const name = artifact.name || artifact.artifactId;
      const one = found.get(key) ?? {
        name,
        isCallers: isFromCaller(artifact),
        chunks: 0,
        from: update && at,
      };
      found.set(key, Object.assign(one, { chunks: one.chunks + 1, to: update && at, by: undefined }));
      beforeNextStatus.add(one);
    }
    const status = statusOf(event);
    if (!status) continue;
    for (const one of beforeNextStatus) one.by = timeOf(status.timestamp) ?? at;
    beforeNextStatus.clear();
  }
  return [...found].map(([key, { name, isCallers, chunks, by, ...seen }]) => {
    const timed = recorded.get(key);
    const { from, to } = timed ?? seen;
    // A chunk reaches the page later than it was made.
    const end = timed?.to ?? Math.min(to ?? by ?? now, by ?? Number.MAX_VALUE);
    const detail = [isCallers && 'from the caller', chunks > 1 && pluralize(chunks, 'chunk'), timed?.detail]
      .filter(Boolean)
      .join(' · ');
    return {
      ...timed,
      kind: 'artifact',
      name,
      detail,
      from: Math.min(from ?? end, end),
      to: end,
      inexact: (from ?? to) === undefined,
    };
  });
}

export function describeRemote({ name, url, taskId }: NonNullable<Timing['remote']>): string {
  return [`To ${name}`, url && ` at ${url}`, taskId && `, as task ${taskId}`].filter(Boolean).join('');
}

/** A server that dies records nothing. It was last alive at its last record, or when it last renewed the task's lease. */
function interruptionSpans({ interruptions = [], timings }: TaskDetails, states: Span[]): Span[] {
  const times = [...states.map(({ from }) => from), ...timings.flatMap(({ from, to }) => [from, to])];
  return interruptions.flatMap(({ renewedAt = 0, stoppedAt, foundAt, failed }): Span[] => {
    const lastAlive = times.reduce<number>(
      (last, time = 0) => (time < foundAt ? Math.max(last, time) : last),
      Math.min(renewedAt, foundAt),
    );
    const cause: Pick<Span, 'name' | 'tone' | 'detail'> = stoppedAt
      ? { name: 'shutdown', tone: 'plain', detail: `The server stopped at ${formatTime(stoppedAt)}` }
      : { name: 'crash', tone: 'bad', detail: `The server was last alive at ${formatTime(lastAlive)}` };
    const kind = 'interruption';
    const gap: Span = { kind, ...cause, from: stoppedAt ?? lastAlive, to: foundAt, waits: true };
    const detail = `at ${formatTime(foundAt)}`;
    return failed
      ? [gap]
      : [gap, { kind, name: 'resumed', tone: 'good', detail, from: foundAt, to: foundAt }];
  });
}

interface Bounds {
  /** When the task began, if it is a retry. What came before was done in the task that failed. */
  retriedAt: number | undefined;
  /** Now, or when the task finished. */
  end: number;
  isFinished: boolean;
  interruptions: Span[];
}

function timingSpan(
  timing: Timing,
  { retriedAt = -Infinity, end, isFinished, interruptions }: Bounds,
): Span | undefined {
  const { kind, name, depth, attempt, until, error, tokens, remote, isOpen, isCutOff, encloses } = timing;
  const cut = isCutOff || (isOpen && isFinished && !WAITS.includes(kind));
  const interruption = cut
    ? interruptions.find((one) => one.waits && (one.to ?? 0) > (timing.from ?? 0))
    : undefined;
  const to = interruption?.from ?? (isOpen ? end : timing.to);
  const isKept = to !== undefined && to < retriedAt;
  if ((isCutOff && !interruption) || (isKept && (error || isCutOff) && attempt)) return undefined;
  const from = isKept ? retriedAt : timing.from && Math.max(timing.from, retriedAt);
  const waits = WAITS.includes(kind);
  const notes = [
    isKept && 'kept from the task that failed',
    attempt !== undefined && `attempt ${attempt}`,
    interruption ? 'cut off' : isOpen && (isFinished ? 'never ended' : waits ? 'waiting' : 'running'),
    isOpen && until !== undefined && `until ${formatTime(until)}`,
    tokens && formatTokens(tokens),
    remote && describeRemote(remote),
  ];
  return {
    ...{ kind, name, depth, error, from, waits, artifactId: timing.artifactId },
    to: to === undefined ? undefined : Math.max(to, from ?? to),
    detail: notes.filter(Boolean).join(' · '),
    tone: error || interruption || kind === 'hold' ? 'bad' : undefined,
    isOpen: isOpen && !isFinished,
    works: !waits && !encloses,
  };
}

/** Returns the spans in order of time. Those with no time come last. */
export function spansOf(events: ReceivedEvent[], given: TaskDetails | undefined, now: number): Span[] {
  const details = given ?? { timings: [] };
  const states = stateSpans(events, now);
  // Work comes before a state that ends its turn in the same millisecond, and the states keep their order.
  const late = new Set<Span | undefined>();
  for (const [index, span] of states.entries()) {
    const before = states[index - 1];
    if (span.settles || (late.has(before) && before?.from === span.from)) late.add(span);
  }
  const last = states.findLast(({ kind }) => kind === 'state');
  const interruptions = interruptionSpans(details, states);
  const bounds = {
    retriedAt: events[0]?.event.task?.metadata?.[RETRY_OF] ? states[0]?.from : undefined,
    end: last?.to ?? now,
    isFinished: last?.settles === true && !last.waits,
    interruptions,
  };
  // A question is on the timeline already, as the state that it brings.
  const work = details.timings.flatMap((timing) =>
    ['question', 'authorization'].includes(timing.kind) && !timing.error
      ? []
      : (timingSpan(timing, bounds) ?? []),
  );
  const recorded = new Map(
    work.flatMap((span) => (span.artifactId === undefined ? [] : [[span.artifactId, span]])),
  );
  const others = work.filter(({ artifactId }) => artifactId === undefined);
  const startOf = ({ from }: Span) => from ?? Number.MAX_VALUE;
  // An enclosing call comes before those inside it, and a crash after the work that it cut off.
  const isCrash = ({ kind, waits }: Span) => kind === 'interruption' && waits;
  const rankOf = (span: Span) => (late.has(span) || isCrash(span) ? Number.MAX_VALUE : (span.depth ?? 0));
  return [...states, ...interruptions, ...others, ...artifactSpans(events, recorded, now)].sort(
    (a, b) => startOf(a) - startOf(b) || rankOf(a) - rankOf(b),
  );
}
