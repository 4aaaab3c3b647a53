import { isDeepStrictEqual } from 'node:util';
import { TaskFold } from '../../../dist/protocol/task-fold.js';
import { isEnd, partsIn, stateIn } from './clients.js';

/** Each replica gives a file's URL at its own address. */
const withoutOrigins = (value) =>
  JSON.parse(JSON.stringify(value ?? null).replaceAll(/http:\/\/127\.0\.0\.1:\d+/g, ''));

const isSame = (one, other) => isDeepStrictEqual(withoutOrigins(one), withoutOrigins(other));

function groupByTask(ledger) {
  const byTask = new Map();
  for (const entry of ledger) byTask.set(entry.task, [...(byTask.get(entry.task) ?? []), entry]);
  return byTask;
}

/** A step is recorded once any turn has got its result. No turn that begins later may run it, or get another. */
function* stepFaults(entries) {
  const recorded = new Map();
  const keys = new Map();
  const knownAtStart = new Map();
  for (const { did, turn, step, result, key } of entries) {
    if (did === 'began') knownAtStart.set(turn, new Set(recorded.keys()));
    if (did === 'ran' && knownAtStart.get(turn).has(step)) yield 'a recorded step was run again';
    if (did === 'ran' && (keys.get(step) ?? key) !== key) yield 'a step had two keys';
    if (did === 'ran') keys.set(step, key);
    if (did !== 'got') continue;
    if (recorded.has(step) && recorded.get(step) !== result) yield 'a call gave two results';
    recorded.set(step, result);
  }
}

const resultIn = (entries, name) => entries.find(({ did, step }) => did === 'got' && step === name)?.result;

/** The tasks that count share one conversation, so each must have got a number of its own, with no gap but for failed tasks. */
function countsAreRight(histories, entriesOf) {
  const counting = histories.filter(({ kind }) => kind === 'count');
  const counts = counting.flatMap(({ id }) => resultIn(entriesOf.get(id) ?? [], 'middle') ?? []);
  return new Set(counts).size === counts.length && counts.every((count) => count <= counting.length);
}

function* taskFaults(history, log, entries, notifications) {
  if (log.length === 0) return yield 'an acknowledged task was lost';
  const ends = log.filter(isEnd);
  if (ends.length === 0) return yield `a task was left ${log.map(stateIn).findLast(Boolean)}`;
  if (ends.length > 1 || ends[0] !== log.at(-1)) yield 'a task went on after its end';
  const state = stateIn(ends[0]);

  const streamed = log
    .map(({ questions: _ofThePreview, ...event }, index) => ({ seq: index + 1, event }))
    .filter(({ seq, event }) => seq > 1 && !event.message);
  if (!history.seen.some(({ event }) => isEnd(event))) yield 'a client gave up waiting for the end';
  else if (!isSame(history.seen, streamed)) yield 'a stream was not the log';
  if (history.kind === 'cancel' && (history.cancelResult === 200) !== (state === 'CANCELED'))
    yield 'a cancel was answered wrongly';
  if (
    history.kind !== 'cancel' &&
    state !== 'COMPLETED' &&
    !JSON.stringify(ends[0]).includes('cut off 5 times')
  )
    yield `a task ended as ${state}`;
  if (log.filter((event) => event.message).length !== Number(history.answered))
    yield 'an answer was lost or doubled';

  if (state === 'COMPLETED') {
    const fold = new TaskFold(log[0].task);
    for (const event of log) fold.apply(event);
    const results = ['one', 'two', 'three'].map((name) => `${resultIn(entries, name)} `);
    const middle = resultIn(entries, 'middle');
    const artifacts = fold.task.artifacts?.map(({ parts }) =>
      parts.map(({ text, url }) => text ?? new URL(url).pathname),
    );
    if (!isDeepStrictEqual(artifacts, history.kind === 'file' ? [[middle], results] : [results]))
      yield 'an artifact was wrong or doubled';
    if (history.kind === 'file' && history.downloaded !== results.slice(0, 2).join(''))
      yield 'a file was wrong';
    if (history.kind === 'event' && middle !== 'deposit,rest')
      yield 'an event was lost, doubled or out of order';
    if (history.kind === 'timeout' && (middle === 'yes') !== history.answered)
      yield 'an answer and its timeout both won, or neither';
    if (history.kind === 'race' && middle === 'yes' && !history.answered)
      yield 'an answer that was refused won a race';
  }
  yield* stepFaults(entries);

  if (!history.hasWebhook) return;
  if (!notifications.some((one) => one.isEnd)) yield 'a terminal webhook was not delivered';
  const firsts = [...new Set(notifications.map(({ seq }) => seq))];
  const owed = [{ seq: 1, event: log[0] }, ...streamed];
  // A notification may merge chunks. Each attempt at it must hold the same ones.
  const isRight = ({ seq, parts }) => {
    const after = firsts[firsts.indexOf(seq) - 1] ?? 0;
    const covered = owed.filter((one) => one.seq > after && one.seq <= seq);
    return (
      covered.at(-1)?.seq === seq &&
      (covered.length === 1 || covered.every(({ event }) => event.artifactUpdate)) &&
      isSame(
        parts,
        covered.flatMap(({ event }) => partsIn(event)),
      )
    );
  };
  if (!notifications.every(isRight)) yield 'a webhook missed an event, or got one early or twice';
}

/** Compares what the clients were told, and what the agent did, with the store. Gives the faults, by task. */
export async function check({ store, histories, ledger, received }) {
  const entriesOf = groupByTask(ledger);
  const faults = [];
  for (const history of histories) {
    const { id } = history;
    if (!id) faults.push({ fault: 'a send was never accepted', detail: JSON.stringify(history.refusal) });
    const log = id ? await store.events(id, 0, 2 ** 30) : undefined;
    for (const fault of log
      ? new Set(taskFaults(history, log, entriesOf.get(id) ?? [], received.get(id) ?? []))
      : [])
      faults.push({ fault, detail: id });
  }
  if (!countsAreRight(histories, entriesOf))
    faults.push({ fault: 'an update was lost or doubled', detail: 'count' });
  const { total } = await store.list({
    agent: 'Chaos',
    owner: 'token::load',
    artifacts: false,
    limit: 1,
    maxBytes: 1,
  });
  if (total !== histories.length)
    faults.push({ fault: 'sends and tasks differ in number', detail: `${histories.length} and ${total}` });
  return faults;
}
