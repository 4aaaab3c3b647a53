/**
 * Format 1 of the journal. Its memos are converted as they are read, and its keys stay, so a step that was cut off
 * keeps its idempotency key. Outcomes were delivered in the order in which their memos were first written.
 */
import { textOf } from '../../protocol/parts.ts';
import type { Message } from '../../protocol/types.ts';
import type { TurnInput } from '../../runtime/driver.ts';
import type { Memo, Signal } from '../../store/task-store.ts';
import { type Entry, FORMAT, type Kind, keyOf, type Outcome, parseKey, stemOf } from './format.ts';

export interface LegacySources {
  history: Message[];
  signals: Signal[];
}

interface LegacyMemo
  extends Pick<Entry, 'from' | 'to' | 'attempts' | 'until' | 'questionId' | 'artifactId' | 'digest'> {
  format?: number;
  result?: unknown;
  error?: { name: string; message: string };
  authorization?: { input: TurnInput; grant?: { value: unknown } };
  complete?: boolean;
  since?: number;
}

/** The answer is the caller's message after the question. One that came in the current format is a signal instead. */
function answerTo({ questionId, authorization }: LegacyMemo, sources?: LegacySources): Outcome | undefined {
  if (authorization?.grant) return { value: { granted: true, value: authorization.grant.value, text: '' } };
  if (!sources || sources.signals.some(({ key }) => key === questionId)) return undefined;
  const asked = sources.history.findIndex(
    ({ messageId, role }) => role === 'ROLE_AGENT' && messageId === questionId,
  );
  const message = sources.history[asked + 1];
  if (asked < 0 || message?.role !== 'ROLE_USER') return undefined;
  return { value: { text: textOf(message), message, ...(authorization && { granted: false }) } };
}

function outcomeOf(kind: string, memo: LegacyMemo, sources?: LegacySources): Outcome | undefined {
  if (kind === 'ask') return answerTo(memo, sources);
  if (kind === 'stream') return memo.complete ? {} : undefined;
  if (kind !== 'step') return undefined;
  if (!memo.error) return { value: memo.result };
  const { name, message, ...fields } = memo.error;
  return { error: { name, message, fields } };
}

export function convertLegacyMemos(memos: Memo[], sources?: LegacySources): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  const wholeArtifacts = wholeArtifactsIn(memos);
  for (const [order, [storedKey, memo]] of (memos as [string, LegacyMemo][]).entries()) {
    const parsed = memo.format === undefined ? parseKey(storedKey) : undefined;
    if (!parsed) continue;
    const { parentKey, stem, name, suffix, occurrence } = parsed;
    let [key, kind] = [storedKey, parsed.kind];
    // The end of a sleep or a delegation had a memo of its own.
    if (kind === 'woke' || kind === 'returned') {
      const begun = entries.get(
        keyOf(stemOf(parentKey, kind === 'woke' ? 'sleep' : 'delegate', name), occurrence),
      );
      if (begun) Object.assign(begun, { order, outcome: {} });
      continue;
    }
    // Streams and whole artifacts were counted together. A stream that sent nothing has no memo, and leaves a gap.
    if (kind === 'artifact' && isLegacyStream(memo)) {
      const wholeBefore = wholeArtifacts.get(stem)?.filter((other) => other < occurrence).length ?? 0;
      kind = 'stream';
      key = keyOf(stemOf(parentKey, 'stream', name, suffix), occurrence - wholeBefore);
    }
    const { from = memo.since, to, attempts, until, questionId, artifactId, digest } = memo;
    const outcome = outcomeOf(kind, memo, sources);
    entries.set(key, {
      ...{ format: FORMAT, legacy: true, from, to, attempts, until, questionId, artifactId, digest, outcome },
      order: outcome && order,
      shown: kind === 'ask' || undefined,
      authorization: memo.authorization && true,
    } as Entry);
    // A delegation that failed in one of its steps had no memo for its end.
    const parent = outcome?.error && parseKey(parentKey)?.kind === 'delegate' && entries.get(parentKey);
    if (parent) Object.assign(parent, { order, outcome });
  }
  reserveArtifactKeys(memos, entries);
  markStepsInsideStreams(entries);
  if (sources) postponeSleeps(entries, sources.signals);
  return entries;
}

const isLegacyStream = ({ format, digest }: LegacyMemo) => format === undefined && digest === undefined;

/** The memos under the keys that streams and whole artifacts shared. */
function outputsIn(memos: Memo[]) {
  return (memos as [string, LegacyMemo][]).flatMap(([key, memo]) => {
    const parsed = key.includes('/artifact@') ? parseKey(key) : undefined;
    return parsed?.kind === 'artifact' ? { ...parsed, isStream: isLegacyStream(memo) } : [];
  });
}

/** The occurrences of whole artifacts, by stem. */
function wholeArtifactsIn(memos: Memo[]): Map<string, number[]> {
  const byStem = new Map<string, number[]>();
  for (const { stem, occurrence, isStream } of outputsIn(memos)) {
    if (!byStem.has(stem)) byStem.set(stem, []);
    if (!isStream) byStem.get(stem)?.push(occurrence);
  }
  return byStem;
}

/** A new whole artifact must not overwrite the memo of a stream with its name, so it gets an empty entry past that. */
function reserveArtifactKeys(memos: Memo[], entries: Map<string, Entry>): void {
  const inOrder = outputsIn(memos).sort((a, b) => a.occurrence - b.occurrence);
  for (const [stem, last] of new Map(inOrder.map((output) => [output.stem, output])))
    if (last.isStream) entries.set(keyOf(stem, last.occurrence + 1), { format: FORMAT, legacy: true });
}

/** A step in a stream's generator was recorded beside the stream, and a replay of the stream never comes to it. */
function markStepsInsideStreams(entries: Map<string, Entry>): void {
  const ofKind = (kind: Kind) =>
    [...entries].flatMap(([key, entry]) => (parseKey(key)?.kind === kind ? entry : []));
  const streams = ofKind('stream');
  for (const step of streams.length > 0 ? ofKind('step') : []) {
    const at = step.from ?? 0;
    if (streams.some(({ from = 0, to = Number.POSITIVE_INFINITY }) => from <= at && at <= to))
      step.optional = true;
  }
}

/** No sleep ended while a question was open, so the answer comes first, however late it is. */
function postponeSleeps(entries: Map<string, Entry>, signals: Signal[]): void {
  const open = [...entries.values()].filter(({ outcome }) => !outcome);
  const questionId = open.find((entry) => entry.questionId !== undefined)?.questionId;
  const answer = questionId && signals.find(({ key }) => key === questionId);
  if (!answer) return;
  for (const entry of open) if (entry.until !== undefined) entry.until = Math.max(entry.until, answer.at + 1);
}

/** A task that paused in format 1 has no lease. Its request for authorization holds the input for the next turn. */
export function legacyInputOf(memos: Memo[], key: string): TurnInput | undefined {
  const memo = memos.find(([name]) => name === key)?.[1] as LegacyMemo | undefined;
  return memo?.format === undefined ? memo?.authorization?.input : undefined;
}

/** Whether the caller replied to this question in format 1. Such a reply has no signal. */
export function wasRepliedInLegacy({ outcome }: Entry): boolean {
  return (outcome?.value as { message?: Message } | undefined)?.message !== undefined;
}
