/** The calls that wait for the caller, the clock or the application. */
import { hash, randomBytes, randomUUID } from 'node:crypto';
import { textOf } from '../../protocol/parts.ts';
import type { Message, Part } from '../../protocol/types.ts';
import { SIGNALS } from '../../runtime/driver.ts';
import type { Signal } from '../../store/task-store.ts';
import type { Call, CallContext } from '../journal/call.ts';
import { callbackKey, type Kind } from '../journal/format.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { earlyGrant } from '../run/grants.ts';
import type { Answer } from '../types.ts';

function answerIn({ message }: Signal): Answer {
  return { text: textOf(message), message: message as Message };
}

export interface Question {
  name: string;
  parts: Part[];
  timeoutMs?: number;
  /** Makes it a request for authorization. */
  authorization?: { outOfBand: boolean };
}

export function ask<Result>(run: AgentRun, question: Question, context?: CallContext): Promise<Result> {
  const { name, parts, timeoutMs, authorization } = question;
  const start = (call: Call) => {
    call.entry.questionId ??= randomUUID();
    call.entry.authorization = authorization && true;
    const signalName = authorization && earlyGrant(name);
    return run.waits.open(call, {
      timeoutMs,
      signalName,
      question: { parts, outOfBand: authorization?.outOfBand },
    });
  };
  const result = ({ entry }: Call) => {
    const [signal] = run.signals.takenBy(entry);
    if (!signal) return entry.outcome?.value;
    if (!signal.message) return { granted: true, value: signal.value, text: '' };
    return { ...answerIn(signal), ...(authorization && { granted: false }) };
  };
  const digest = hash('sha1', JSON.stringify([parts, Boolean(authorization)]), 'base64url');
  return run.journal.perform(
    { kind: 'ask', name, waits: true, digest, start, result },
    context,
  ) as Promise<Result>;
}

export function sleep(run: AgentRun, name: string, timeoutMs: number): Promise<void> {
  return run.journal.perform({
    kind: 'sleep',
    name,
    waits: true,
    start: (call) => run.waits.open(call, { timeoutMs }),
  });
}

function waitForSignal<Value>(
  run: AgentRun,
  [kind, name]: [Kind, string],
  wait: { signalName: string; timeoutMs: number | undefined },
  read: (signal: Signal) => Value,
): Promise<Value> {
  return run.journal.perform({
    kind,
    name,
    waits: true,
    start: (call) => run.waits.open(call, wait),
    result: ({ entry }) => read(run.signals.takenBy(entry)[0] as Signal),
  });
}

export function waitFor<Value>(run: AgentRun, name: string, timeoutMs: number | undefined): Promise<Value> {
  const wait = { signalName: SIGNALS.event(name), timeoutMs };
  return waitForSignal(run, ['event', name], wait, ({ value }) => structuredClone(value) as Value);
}

export function receive(run: AgentRun, name: string, timeoutMs: number | undefined): Promise<Answer> {
  return waitForSignal(run, ['receive', name], { signalName: SIGNALS.message, timeoutMs }, answerIn);
}

export function inbox(run: AgentRun, name: string): Promise<Answer[]> {
  return run.journal.perform({
    kind: 'inbox',
    name,
    async start({ entry }) {
      await run.readSignals();
      run.signals.take(entry, run.signals.untaken(SIGNALS.message));
      entry.outcome = {};
      return entry.outcome;
    },
    result: ({ entry }) => run.signals.takenBy(entry).map(answerIn),
  });
}

/** A name has one secret in a task, so its URL is the same in every call. The secret is committed with the outcome. */
export function callbackUrl(run: AgentRun, name: string): Promise<string> {
  return run.journal.perform({
    kind: 'callback',
    name,
    async start() {
      const key = callbackKey(name);
      const secret = String(run.memos.get(key) ?? randomBytes(32).toString('base64url'));
      run.memos.set(key, secret);
      run.output.remember([key, secret]);
      return { value: await run.services.callbackUrl(run.id, name, secret) };
    },
  });
}
