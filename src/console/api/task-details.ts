/** Turns a task's memos into what its timeline shows. A call's result is never shown, since it may be a secret. */
import type { ErrorRecord } from '../../agent/journal/errors.ts';
import { type CallRecord, type ReportedTokens, TOKENS_PREFIX } from '../../agent/journal/format.ts';
import { readJournal } from '../../agent/journal/read.ts';
import { waitKindOf } from '../../agent/journal/waiting-for.ts';
import type { SendMessageResponse } from '../../protocol/types.ts';
import {
  FAILURE_MEMO,
  type Failure,
  HANDOVER_PREFIX,
  INTERRUPTION_PREFIX,
  type Interruption,
} from '../../runtime/driver.ts';
import type { Memo } from '../../store/task-store.ts';
import type { ShownError, TaskDetails, Timing, Tokens } from './types.ts';

/** The names that the adapters for model frameworks give their groups. */
const MODEL_CALL = /(?:^|: )model \S/;
const TOOL_CALL = /(?:^|: )tool (?:\d+ )?(\S+) \S/;
const BOOKKEEPING = /^(?:busy \S+|checkpoint \d+|thread|input)$/;

interface Notes {
  /** When the task was resumed, each time. */
  resumes: number[];
  /** By the key of the call that reported them. */
  reports: Map<string, ReportedTokens[]>;
}

function stackOf({ name, message, stack, errors = {} }: ErrorRecord): string {
  const causes = Object.values(errors).flat();
  return [stack ?? `${name}: ${message}`, ...causes.map(stackOf)].join('\nCaused by: ');
}

const shownError = (error: ErrorRecord): ShownError => ({ message: error.message, stack: stackOf(error) });

function sumOf(reports: Tokens[] = []): Tokens | undefined {
  const sum = (name: keyof Tokens) => reports.reduce((total, report) => total + report[name], 0);
  return reports[0] && { inputTokens: sum('inputTokens'), outputTokens: sum('outputTokens') };
}

/** The steps that a delegation or an adapter makes for itself. They are of interest only if they go wrong. */
function isInternalStep({ kind, name, parent }: CallRecord): boolean {
  return (
    kind === 'step' &&
    (parent?.kind === 'delegate' || (name === 'policy' && TOOL_CALL.test(parent?.name ?? '')))
  );
}

/** Gives nothing for a call that only reads or keeps state. */
function identify(record: CallRecord, model: string | undefined): Pick<Timing, 'kind' | 'name'> | undefined {
  const { kind, name, entry } = record;
  const wait = waitKindOf(record);
  if (wait) return { kind: wait, name };
  if (isInternalStep(record) && !entry.earlier && !entry.outcome?.error) return undefined;
  if (kind === 'step' || kind === 'stream' || kind === 'file' || kind === 'artifact') return { kind, name };
  if (kind !== 'group' || (entry.optional && BOOKKEEPING.test(name))) return undefined;
  const tool = TOOL_CALL.exec(name)?.[1];
  if (tool) return { kind: 'tool', name: tool };
  return MODEL_CALL.test(name)
    ? { kind: 'model', name: model ?? name.replace(/^model /, 'call ') }
    : { kind, name };
}

function remoteOf({ kind, name, entry, children }: CallRecord): Timing['remote'] {
  if (kind !== 'delegate') return undefined;
  const sent = children.find((child) => child.name === `${name}: send`)?.entry.outcome?.value;
  return {
    name: 'another agent',
    ...entry.remote,
    taskId: (sent as SendMessageResponse | undefined)?.task?.id,
  };
}

/** A step records its attempts. Other work begins again whenever its task is resumed. */
function attemptsOf(record: CallRecord, resumes: number[]): Partial<Timing>[] {
  const { from, to, outcome, earlier = [], attemptAt, retryAt, order } = record.entry;
  const isOpen = !outcome && order === undefined && record.kind !== 'artifact';
  const last = { from, to, isOpen: isOpen || undefined, error: outcome?.error && shownError(outcome.error) };
  if (record.kind === 'step') {
    const ended = earlier.map(
      ({ error, ...times }): Partial<Timing> =>
        error === undefined ? { ...times, isCutOff: true } : { ...times, error: { message: error } },
    );
    const waits = isOpen && retryAt !== undefined;
    const delay = { kind: 'retry', from: earlier.at(-1)?.to, until: retryAt, isOpen: true } as const;
    return [...ended, waits ? delay : { ...last, from: attemptAt ?? from }];
  }
  if (from === undefined || waitKindOf(record)) return [last];
  const starts = [from, ...resumes.filter((at) => from < at && at < (to ?? Infinity))];
  return starts.map((start, index) =>
    index < starts.length - 1 ? { from: start, isCutOff: true } : { ...last, from: start },
  );
}

function timingsOf(records: CallRecord[], notes: Notes, depth = 0, endedAt?: number): Timing[] {
  return records.flatMap((record) => {
    const { until, artifactId, to = endedAt, attempts: count = 1, earlier = [] } = record.entry;
    const reports = notes.reports.get(record.key);
    const call = identify(record, reports?.[0]?.model);
    const inner = timingsOf(record.children, notes, call ? depth + 1 : depth, to);
    if (!call) return inner;
    const attempts = attemptsOf(record, notes.resumes);
    // Only the latest attempts are kept.
    const omitted = Math.max(0, count - earlier.length - (record.entry.retryAt === undefined ? 1 : 0));
    const timings = attempts.map(
      (attempt, index): Timing => ({
        ...call,
        depth,
        encloses: inner.length > 0 || undefined,
        attempt: attempts.length > 1 ? omitted + index + 1 : undefined,
        ...(index === attempts.length - 1 && {
          until,
          artifactId,
          tokens: sumOf(reports),
          remote: remoteOf(record),
        }),
        ...attempt,
        // A call that is still open when its enclosing call ends is dropped.
        ...(attempt.isOpen && endedAt !== undefined && { isOpen: undefined, to: endedAt }),
      }),
    );
    return [...timings, ...inner];
  });
}

const valuesOf = <Value>(memos: Memo[], prefix: string) =>
  memos.flatMap(([name, value]) => (name.startsWith(prefix) ? [value as Value] : []));

/** For an operator. */
export function detailsOf(memos: Memo[]): TaskDetails {
  const { header, roots } = readJournal(memos);
  const handovers = valuesOf<{ at: number }>(memos, HANDOVER_PREFIX).map(({ at }) => at);
  const interruptions = valuesOf<Interruption>(memos, INTERRUPTION_PREFIX).map((one, index, all) => ({
    ...one,
    stoppedAt: handovers.find((at) => at <= one.foundAt && at > (all[index - 1]?.foundAt ?? 0)),
  }));
  const reported = valuesOf<ReportedTokens>(memos, TOKENS_PREFIX);
  const reports: Notes['reports'] = new Map();
  for (const report of reported) reports.set(report.call, [...(reports.get(report.call) ?? []), report]);
  const resumes = interruptions.flatMap(({ foundAt, failed }) => (failed ? [] : foundAt));
  const timings = timingsOf(roots, { resumes, reports });
  if (header?.heldSince !== undefined)
    timings.push({ kind: 'hold', name: header.divergence ?? '', from: header.heldSince, isOpen: true });
  const failure = (memos.find(([name]) => name === FAILURE_MEMO)?.[1] as Failure | undefined)?.error;
  return { timings, interruptions, failure, tokens: sumOf(reported), version: header?.version };
}

/** For the task's own caller, which may know when its artifacts were made and nothing more. */
export function callerDetailsOf(memos: Memo[]): TaskDetails {
  return {
    timings: readJournal(memos).all.flatMap(({ entry: { artifactId, from, to } }) =>
      artifactId === undefined ? [] : { kind: 'artifact', name: '', artifactId, from, to },
    ),
  };
}
