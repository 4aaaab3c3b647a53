/** Finds the task that a message reached, after a proxy gave up on the answer. The message is never sent again. */
import type { TransportOptions } from '../bindings/transport.ts';
import { A2AError } from '../protocol/errors.ts';
import type { RequestOf, ResultOf } from '../protocol/service.ts';
import { withLengths } from '../protocol/task-fold.ts';
import { isInterrupted } from '../protocol/task-state.ts';
import type { Message, SendMessageRequest, Task } from '../protocol/types.ts';
import { isRecord } from '../support/json.ts';
import { pause } from '../support/pause.ts';

interface TaskReader {
  call<Name extends 'GetTask' | 'ListTasks'>(
    operation: Name,
    request: RequestOf<Name>,
    options: TransportOptions,
  ): Promise<ResultOf<Name>>;
}

/** Gateway Timeout, and Cloudflare's status for the same. */
const PROXY_TIMEOUTS = [504, 524];

const CLOCK_SKEW_MS = 5 * 60_000;
const MAX_PAGES = 50;
const POLL_MS = 500;
const MAX_STALE_MS = 10 * 60_000;

/** The official SDKs add an answer to the history at once, and keep the status until the agent gives the next. */
export function isFromBeforeAnswer({ status, history = [] }: Task, messageId: string | undefined): boolean {
  const question = status.message?.messageId;
  return (
    isInterrupted(status.state) &&
    history.length > 1 &&
    history.at(-1)?.messageId === messageId &&
    (question === undefined || history.at(-2)?.messageId === question)
  );
}

const sortedKeys = (_key: string, value: unknown) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A server may move a file's bytes elsewhere, so a file is known by its name. */
const contentOf = ({ parts }: Message) =>
  JSON.stringify(
    parts.map(({ text, data, filename }) => [text, data, filename || undefined]),
    sortedKeys,
  );

/** The content counts too, since a caller may have used the id before. */
function hasMessage({ history = [] }: Task, sent: Message): boolean {
  return history.some((one) => one.messageId === sent.messageId && contentOf(one) === contentOf(sent));
}

async function searchList(reader: TaskReader, sent: Message, sentAt: number, options: TransportOptions) {
  const filter = {
    contextId: sent.contextId,
    pageSize: 100,
    // An agent may leave the history out of a list that does not ask for it.
    historyLength: 1000,
  };
  const read = (pageToken?: string) => reader.call('ListTasks', { ...filter, pageToken }, options);
  // A filter by time would hide a task whose status has no timestamp.
  const isOld = ({ status }: Task) => Date.parse(status.timestamp ?? '') < sentAt - CLOCK_SKEW_MS;
  const isIt = (task: Task) => !isOld(task) && hasMessage(task, sent);
  const isLast = ({ tasks, nextPageToken }: ResultOf<'ListTasks'>) =>
    !nextPageToken || tasks.some(isIt) || tasks.some(isOld);
  let page = await read();
  if (isLast(page)) return page.tasks.find(isIt)?.id;
  for (let pages = 1; !isLast(page) && pages < MAX_PAGES; pages++) page = await read(page.nextPageToken);
  // A task that changed during the search has moved to the first page.
  return (page.tasks.find(isIt) ?? (await read()).tasks.find(isIt))?.id;
}

async function findTask(reader: TaskReader, sent: Message, sentAt: number, options: TransportOptions) {
  const id = sent.taskId ?? (await searchList(reader, sent, sentAt, options));
  if (id === undefined) return undefined;
  for (const giveUpAt = Date.now() + MAX_STALE_MS; Date.now() < giveUpAt; ) {
    const task = await reader.call('GetTask', { id }, options);
    if (!hasMessage(task, sent)) break;
    if (!isFromBeforeAnswer(task, sent.messageId)) return task;
    await pause(POLL_MS, options.signal);
  }
  return undefined;
}

/** Gives the task as it is now, which may still be working. Throws `error` if it is no proxy's timeout, or no task is found. */
export async function recoverAnswer(
  reader: TaskReader,
  error: unknown,
  { request, sentAt }: { request: SendMessageRequest; sentAt: number },
  { signal, headers }: TransportOptions,
): Promise<{ task: Task }> {
  const isProxyTimeout =
    error instanceof A2AError && error.reason === 'UNAVAILABLE' && PROXY_TIMEOUTS.includes(error.httpStatus);
  if (!isProxyTimeout) throw error;
  const task = await findTask(reader, request.message, sentAt, { signal, headers }).catch(() => undefined);
  if (task) return { task: withLengths(task, request.configuration) };
  signal?.throwIfAborted();
  throw error;
}
