/** How a journal is stored in a task's memos. Stored tasks depend on every key and shape in this file. */
import { quote } from '../../protocol/errors.ts';
import type { SendMessageResponse } from '../../protocol/types.ts';
import type { Memo } from '../../store/task-store.ts';
import { derivedId } from '../../support/ids.ts';
import type { ErrorRecord } from './errors.ts';

/** The journal has its own numbers. Its format 1 is what stores of format 2 hold. */
export const FORMAT = 2;
export const HEADER_KEY = '/journal';
export const INPUT_KEY = '/input';
/** The ids of the open questions, as the log last listed them. */
export const LISTED_QUESTIONS_KEY = '/listed-questions';
/** The signals of the task that this one retries. */
export const INHERITED_SIGNALS_KEY = '/inherited-signals';
/** The keys of the calls whose failure ended the task. It has no slash, so it is kept when the task finishes. */
export const FAILED_CALLS_KEY = 'failed-calls';

/** A call may be stored a moment before its branch is known. */
export const UNKNOWN_BRANCH = '?';

/** Each kind of call, and what the agent's code calls it. */
const KINDS = {
  step: 'step',
  group: 'group',
  stream: 'stream',
  artifact: 'artifact',
  file: 'file',
  ask: 'ask',
  sleep: 'sleep',
  event: 'waitFor',
  receive: 'receive',
  inbox: 'inbox',
  callback: 'callbackUrl',
  delegate: 'delegate',
  handler: 'onQuestion',
  patch: 'patched',
  get: 'conversation.get',
  set: 'conversation.set',
  update: 'conversation.update',
  append: 'conversation.append',
  list: 'conversation.list',
};
export type Kind = keyof typeof KINDS;

/** `retired` is true with no entry to match: code that has only the new path has run the task. */
export type PatchValue = boolean | 'retired';

export interface Header {
  /** The agent's version when the task began, and when its code last ran. Unknown for a task of format 1. */
  startedVersion?: string;
  version?: string;
  patches?: Record<string, PatchValue>;
  heldSince?: number;
  divergence?: string;
  /** The task was put on hold after a turn that was cut off. */
  wasCutOff?: true;
  /** In a retry: the id of the first task, from which idempotency keys are made. */
  keysFrom?: string;
  /** Set if the task began in format 1. Outcomes whose `order` is below this number were recorded then. */
  legacyOrders?: number;
}

export interface Outcome {
  value?: unknown;
  error?: ErrorRecord;
}

/** An attempt at a step that was not its last. One that was cut off has no end. */
export interface EarlierAttempt {
  from?: number;
  to?: number;
  error?: string;
}

/** A delegation's opening message, and the last that was seen of what came of it. */
export interface Send {
  messageId: string;
  at: number;
  reply?: SendMessageResponse;
}

/** One call. It is stored when the call begins, and again with its outcome. Times are in epoch milliseconds. */
export interface Entry {
  format: typeof FORMAT;
  from?: number;
  to?: number;
  outcome?: Outcome;
  /** Outcomes reach the code in the order of this number, in every turn. */
  order?: number;
  /** The indexes of the `Promise.all` branches that the call was made in, such as `0.2`, or `UNKNOWN_BRANCH`. */
  branch?: string;
  /** Set if the code waited for something outside the journal before this call: for at most this long. */
  lagMs?: number;
  /** A replay does not wait for this call, though the code may still make it. */
  optional?: true;
  /** It was recorded in format 1. */
  legacy?: true;

  /** The id of the task that the idempotency keys inside this call are made from. */
  keysFrom?: string;
  attempts?: number;
  /** These are for the operator, and no replay reads them. `attemptAt` is when the latest attempt began, unless it is the first. */
  attemptAt?: number;
  retryAt?: number;
  earlier?: EarlierAttempt[];
  /** The agent that a delegation went to. */
  remote?: { name: string; url?: string };
  /** In a retry: what the failed task had sent for this delegation. */
  inherited?: Send;
  artifactId?: string;
  /** A hash of what a question or an artifact said. */
  digest?: string;
  /** When a wait times out. */
  until?: number;
  /** The numbers of the signals that the call took. */
  signals?: number[];
  /** The wait had lost a race, and the code did nothing with its signal, so the signal is left for another wait. */
  unused?: true;
  questionId?: string;
  authorization?: true;
  /** How many answers did not fit the question's schema, and what the caller is told of the last. */
  refused?: { times: number; reason: string };
  /** The caller has seen the question. */
  shown?: true;
  /** How many outcomes had been recorded when the question was asked. */
  after?: number;
  /** The other agent's task no longer needs to be canceled. */
  canceled?: true;
}

/** An entry in its place in the tree of calls. */
export interface CallRecord {
  /** The enclosing call's key, then the kind, the name and the occurrence: `/step:"pay"#1/step:"charge"#2`. */
  key: string;
  /** The key without its occurrence. */
  stem: string;
  occurrence: number;
  kind: Kind;
  name: string;
  entry: Entry;
  parent?: CallRecord;
  children: CallRecord[];
  /** A finished stream's text. It is stored once, in its artifact, and not in the entry. */
  text?: string;
}

/** `suffix` is for the rules of format 1 alone. */
export function stemOf(parentKey: string, kind: Kind, name: string, suffix = ''): string {
  return `${parentKey}/${kind}${suffix}:${JSON.stringify(name)}`;
}

export const keyOf = (stem: string, occurrence: number) => `${stem}#${occurrence}`;

const LAST_CALL = /\/(\w+)(@\d+)?:("(?:[^"\\]|\\.)*")#(\d+)$/;

export function parseKey(key: string) {
  const match = LAST_CALL.exec(key);
  if (!match) return undefined;
  const [, kind = '', suffix = '', name = '', occurrence = ''] = match;
  return {
    parentKey: key.slice(0, match.index),
    stem: key.slice(0, -occurrence.length - 1),
    kind,
    suffix,
    name: JSON.parse(name) as string,
    occurrence: Number(occurrence),
  };
}

/** The key that a step gives to an outside system. It is the same in every attempt and turn. */
export function idempotencyKey(taskId: string, key: string): string {
  return derivedId(JSON.stringify([taskId, key]));
}

/** The memo that holds the secret of `task.callbackUrl(name)`. */
export const callbackKey = (name: string) => `/callback-secret:${name}`;

/** The memo that is committed with a call's write to the conversation's state. It holds the call's outcome. */
export const appliedKey = (callKey: string) => `${callKey}/applied`;

/** The memo that says that a check of the budget was refused. */
export const budgetRefusalKey = (parentKey: string, occurrence: number) =>
  `${parentKey}/over-budget-${occurrence}`;
export const isBudgetRefusalKey = (key: string) => /\/over-budget-\d+$/.test(key);

/** The memos that show the operator a task's tokens. `call` is the key of the call that reported them, or empty. */
export const TOKENS_PREFIX = 'tokens:';
export interface ReportedTokens {
  call: string;
  model?: string;
  inputTokens: number;
  outputTokens: number;
}

/** The memo that holds what a read of other tasks gave. */
export const otherTasksKey = (name: string, occurrence: number) => `/other-tasks:${name}:${occurrence}`;

/** Whether this memo holds the outcome of a step or a group with this name. */
export function isOutcomeOfStep([key, value]: Memo, name: string): boolean {
  const parsed = parseKey(key);
  const isStep = parsed?.kind === 'step' || parsed?.kind === 'group';
  return isStep && parsed.name === name && (value as Entry).outcome !== undefined;
}

export function describeCall({ kind, name, entry }: CallRecord): string {
  return `${entry.authorization ? 'authorize' : KINDS[kind]}(${quote(name)})`;
}
