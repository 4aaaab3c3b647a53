/** The calls that wait for the caller, the clock or the application. */
import { randomBytes, randomUUID } from 'node:crypto';
import { textOf } from '../../protocol/parts.ts';
import type { JsonSchema } from '../../protocol/schemas-extension.ts';
import type { Message, Part } from '../../protocol/types.ts';
import { SIGNALS } from '../../runtime/driver.ts';
import type { Signal } from '../../store/task-store.ts';
import { hash } from '../../support/hash.ts';
import type { Call, CallContext } from '../journal/call.ts';
import { callbackKey, type Kind } from '../journal/format.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { earlyGrant } from '../run/grants.ts';
import { checkAnswer } from '../schemas/form.ts';
import { type RecordedValue, restoreValue } from '../schemas/message-value.ts';
import { jsonSchemaOf, type Schema } from '../schemas/schema.ts';
import type { Answer } from '../types.ts';

function answerIn({ message, chunk }: Signal): Answer {
  if (!chunk) return { text: textOf(message), message: message as Message };
  const { artifact, append = false, lastChunk = false } = chunk;
  const text = textOf({ ...artifact, parts: message?.parts ?? [] });
  return { text, message: message as Message, chunk: { ...artifact, append, lastChunk } };
}

export interface Question {
  name: string;
  parts: Part[];
  timeoutMs?: number;
  /** Makes it a request for authorization. */
  authorization?: { outOfBand: boolean };
  /** The answer must fit it. */
  schema?: Schema;
  /** For the caller to see, where another agent checks the answer. */
  jsonSchema?: JsonSchema;
}

function typedAnswer(answer: Answer, schema: Schema, recorded: RecordedValue = {}) {
  const withData = ({ value }: { value: unknown }) => ({ ...answer, data: value });
  const restored = restoreValue(recorded, schema, answer.message);
  return restored instanceof Promise ? restored.then(withData) : withData(restored);
}

export function ask<Result>(run: AgentRun, question: Question, context?: CallContext): Promise<Result> {
  const { name, parts, timeoutMs, authorization, schema } = question;
  const start = (call: Call) => {
    call.entry.questionId ??= randomUUID();
    call.entry.authorization = authorization && true;
    const signalName = authorization && earlyGrant(name);
    const jsonSchema = schema ? jsonSchemaOf(schema, 'input') : question.jsonSchema;
    return run.waits.open(call, {
      timeoutMs,
      signalName,
      question: { parts, outOfBand: authorization?.outOfBand, jsonSchema },
      check: schema && ((answer) => checkAnswer(schema, jsonSchema, answer)),
    });
  };
  const result = ({ entry }: Call) => {
    const [signal] = run.signals.takenBy(entry);
    // An answer of format 1 is in the outcome, and has no signal.
    const recorded = entry.outcome?.value;
    if (schema)
      return signal
        ? typedAnswer(answerIn(signal), schema, recorded as RecordedValue)
        : typedAnswer(recorded as Answer, schema);
    if (!signal) return recorded;
    if (!signal.message) return { granted: true, value: signal.value, text: '' };
    return { ...answerIn(signal), ...(authorization && { granted: false }) };
  };
  // A question may hold the task's id, which is another in a retry.
  const digest = hash(
    'sha1',
    JSON.stringify([parts, Boolean(authorization)]).replaceAll(run.id, ''),
    'base64url',
  );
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
