import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from '../../protocol/errors.ts';
import { listItemKey } from '../../store/conversation-lists.ts';
import { parseJson, strictJson, throughJson } from '../../support/json.ts';
import { KeyedMutex } from '../../support/keyed-mutex.ts';
import type { Call } from '../journal/call.ts';
import { appliedKey, type Kind, type Outcome } from '../journal/format.ts';
import { conversationKeyOf } from '../request.ts';
import type { AgentRun } from '../run/agent-run.ts';
import type { Conversation } from '../types.ts';

const MAX_BYTES = 1024 * 1024;
const MAX_KEY_LENGTH = 256;
const LONGEST_BACKOFF_MS = 100;

/** Calls keep their order, and the tasks of one process do not compete for a value. */
const conversations = new KeyedMutex();

function checkKey(key: unknown, method: string): void {
  if (typeof key !== 'string' || key === '' || key.length > MAX_KEY_LENGTH)
    throw new TypeError(
      `task.conversation.${method} takes a key of 1 to ${MAX_KEY_LENGTH} characters as its first argument`,
    );
  if (key.startsWith('\0')) throw new TypeError(`A key of task.conversation.${method} cannot begin with NUL`);
}

/** Gives nothing once the run has stopped. */
async function inTurn<Result>(run: AgentRun, query: () => Promise<Result>) {
  const turn = await run.output.live();
  return turn && run.withStore(query);
}

const read = (run: AgentRun, key: string) =>
  inTurn(run, () => run.services.store.conversationValue(run.task, key));

const readList = (run: AgentRun, key: string) =>
  inTurn(run, () => run.services.store.conversationList(run.task, key));

/** The value is committed with a memo that says so, under the turn's fence. So it is written once, whenever the process dies. */
async function write(
  run: AgentRun,
  { record }: Call,
  change: (current: unknown) => unknown,
  givesValue: boolean,
): Promise<Outcome> {
  const memoKey = appliedKey(record.key);
  const applied = run.memos.get(memoKey) as { outcome: Outcome } | undefined;
  if (applied) return applied.outcome;
  run.output.save(record);
  for (let attempt = 0; ; attempt++) {
    const current = await read(run, record.name);
    if (!current) return {};
    const changed = change(current.value);
    if (changed instanceof Promise)
      throw new TypeError('task.conversation.update takes a function that is not async');
    const json = strictJson(changed);
    const bytes = json === undefined ? 0 : current.otherBytes + Buffer.byteLength(record.name + json);
    if (bytes > MAX_BYTES)
      throw new RangeError(
        `With ${quote(record.name)}, the conversation's state would have ${bytes} bytes. Its limit is 1 MiB`,
      );
    const outcome = givesValue ? { value: throughJson(changed) } : {};
    const conversation = { contextId: run.contextId, key: record.name, json, version: current.version };
    const turn = await run.output.live();
    if (!turn || (await turn.writeTogether({ conversation, memos: [[memoKey, { outcome }]] })))
      return outcome;
    await sleep(Math.random() * Math.min(2 ** attempt, LONGEST_BACKOFF_MS));
  }
}

/** An item is a value whose key holds its position. Of two tasks that take one position, the second tries again. */
async function append(run: AgentRun, { record }: Call, json: string): Promise<Outcome> {
  const memoKey = appliedKey(record.key);
  if (run.memos.has(memoKey)) return {};
  run.output.save(record);
  for (;;) {
    const items = await readList(run, record.name);
    const turn = await run.output.live();
    if (!items || !turn) return {};
    const key = listItemKey(record.name, items.length);
    const item = { contextId: run.contextId, key, json, version: undefined };
    if (await turn.writeTogether({ conversation: item, memos: [[memoKey, { outcome: {} }]] })) return {};
  }
}

export function conversationOf(run: AgentRun): Conversation {
  const id = conversationKeyOf(run.task, run.contextId);
  const perform = <Value>(kind: Kind, name: string, work: (call: Call) => Promise<Outcome>) =>
    run.journal.perform<Value>({ kind, name, start: (call) => conversations.run(id, () => work(call)) });
  return {
    get(key) {
      checkKey(key, 'get');
      return perform('get', key, async () => ({ value: (await read(run, key))?.value }));
    },
    set(key, value) {
      checkKey(key, 'set');
      const copy = parseJson(strictJson(value) ?? '');
      return perform('set', key, (call) => write(run, call, () => copy, false));
    },
    update(key, change) {
      checkKey(key, 'update');
      if (typeof change !== 'function')
        throw new TypeError('task.conversation.update takes a function as its second argument');
      return perform('update', key, (call) =>
        write(run, call, change as (current: unknown) => unknown, true),
      );
    },
    append(key, item) {
      checkKey(key, 'append');
      const json = strictJson(item) ?? 'null';
      return perform('append', key, (call) => append(run, call, json));
    },
    list(key) {
      checkKey(key, 'list');
      let items: string[] | undefined;
      // Items never change, so only their number is recorded.
      const counted = perform<number>('list', key, async () => {
        items = await readList(run, key);
        return { value: items?.length };
      });
      return counted.then(async (count) => {
        items ??= await run.withStore(() => run.services.store.conversationList(run.task, key));
        return items.slice(0, count).map((json) => JSON.parse(json));
      });
    },
  };
}
