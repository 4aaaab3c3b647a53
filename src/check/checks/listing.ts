import type { ListTasksRequest, Task } from '../../protocol/types.ts';
import { type Check, CURRENT, CURRENT_HTTP, onEach } from '../check.ts';
import { fail, listed, pass, untestable } from '../finding.ts';
import { unknownTask } from '../scenarios/probe.ts';
import { describeOutcome, resultOf, scenario, taskIn } from '../scenarios/shared.ts';
import { plainTask, pollUntilSettled, secondSend } from '../scenarios/tasks.ts';
import { at, itemsAt } from '../wire/answer.ts';
import { expectError } from '../wire/expect-error.ts';
import type { Link } from '../wire/link.ts';

const MAX_PAGES = 4;

/** With no history, so that the evidence holds little of tasks that are not the checker's. */
const list = (link: Link, request: ListTasksRequest) =>
  link.call('ListTasks', { historyLength: 0, ...request });

const emptyPage = scenario((link: Link) => list(link, { contextId: unknownTask().id, pageSize: 5 }));

/** A context with two settled tasks, so that nobody else's work changes the lists. */
const ownContext = scenario(async (link: Link) => {
  const first = await plainTask(link);
  const second = await pollUntilSettled(link, taskIn((await secondSend(link)).answer).id);
  const { contextId } = first;
  if (!contextId || second.contextId !== contextId || second.id === first.id)
    untestable('The agent did not make two tasks in one context');
  return { contextId, first, second, whole: await list(link, { contextId }) };
});

async function ownPage(link: Link, request: ListTasksRequest) {
  const context = await ownContext(link);
  if (resultOf(context.whole).tasks.length === 0) untestable('The list is empty', context.whole);
  const answer = await list(link, { contextId: context.contextId, ...request });
  return { ...context, answer, ...resultOf(answer) };
}

const timeOf = ({ status }: Task) => Date.parse(status.timestamp ?? '');
const about = (id: string, title: string, fix: string) => ({ id, title, fix, section: '3.1.4' });

function refuses(request: ListTasksRequest) {
  return onEach(async (link) => {
    resultOf(await emptyPage(link));
    const answer = await list(link, { contextId: unknownTask().id, ...request });
    return expectError(link, answer, 'INVALID_PARAMS', 'INVALID_REQUEST');
  }, CURRENT);
}

export const LISTING: Check[] = [
  {
    ...about(
      'list-tasks',
      "A caller's tasks are listed",
      'Implement ListTasks, which 1.0 does not make optional.',
    ),
    run: onEach(async (link) => {
      const empty = await emptyPage(link);
      if (!empty.results[0]) return fail(describeOutcome(empty), empty);
      const { whole, first, second } = await ownContext(link);
      const ids = resultOf(whole).tasks.map(({ id }) => id);
      return ids.includes(first.id) && ids.includes(second.id)
        ? pass('Both tasks of a context are listed', whole)
        : fail('A task of the context is missing', whole);
    }, CURRENT),
  },
  {
    ...about(
      'list-required-fields',
      'An empty page has all its fields',
      'Write tasks, nextPageToken, pageSize and totalSize even when they are empty or 0.',
    ),
    run: onEach(async (link) => {
      const answer = await emptyPage(link);
      resultOf(answer);
      const names = ['tasks', 'nextPageToken', 'pageSize', 'totalSize'];
      const missing = names.filter((name) => (at(answer.payloads[0], name) ?? null) === null);
      return missing.length > 0 ? fail(`It lacks ${listed(missing)}`, answer) : pass('It has', answer);
    }, CURRENT_HTTP),
  },
  {
    ...about('list-page-size', 'A page is no longer than pageSize', 'Return at most pageSize tasks.'),
    run: onEach(async (link) => {
      const { tasks, answer } = await ownPage(link, { pageSize: 1 });
      return (tasks.length > 1 ? fail : pass)(`A page of 1 has ${tasks.length}`, answer);
    }, CURRENT),
  },
  {
    ...about(
      'list-paging',
      'Pages give each task once, and end',
      'Have nextPageToken lead on from the last task, and make it "" on the last page.',
    ),
    run: onEach(async (link) => {
      const pages = [await ownPage(link, { pageSize: 1 })];
      for (
        let pageToken = pages[0]?.nextPageToken;
        pageToken && pages.length < MAX_PAGES;
        pageToken = pages.at(-1)?.nextPageToken
      )
        pages.push(await ownPage(link, { pageSize: 1, pageToken }));
      const { first, second } = await ownContext(link);
      const [ids, answers] = [
        pages.flatMap(({ tasks }) => tasks.map(({ id }) => id)),
        pages.map(({ answer }) => answer),
      ];
      if (new Set(ids).size < ids.length) return fail('A task is on two pages', ...answers);
      if (ids.some((id) => id !== first.id && id !== second.id))
        untestable('The list has other contexts too', ...answers);
      if (pages.at(-1)?.nextPageToken) return fail('The pages do not end', ...answers);
      return ids.length === 2 ? pass('They do', ...answers) : fail('A task is on no page', ...answers);
    }, CURRENT),
  },
  {
    ...about('list-total-size', 'totalSize counts all pages', 'Count the matching tasks before paging.'),
    run: onEach(async (link) => {
      const { totalSize, answer, whole } = await ownPage(link, { pageSize: 1 });
      const { tasks, nextPageToken } = resultOf(whole);
      if (nextPageToken) untestable('The list has other contexts too', whole);
      return (totalSize === tasks.length ? pass : fail)(
        `It is ${totalSize} for ${tasks.length} tasks`,
        answer,
      );
    }, CURRENT),
  },
  {
    ...about('list-order', 'The latest task comes first', 'Sort by the time of the status, descending.'),
    run: onEach(async (link) => {
      const { whole, first, second } = await ownContext(link);
      const ours = resultOf(whole).tasks.filter(({ id }) => id === first.id || id === second.id);
      const [upper, lower] = ours;
      const lead = upper && lower ? timeOf(upper) - timeOf(lower) : 0;
      if (!lead) untestable('No two tasks have different timestamps', whole);
      return lead > 0 ? pass('It does', whole) : fail('The earlier task comes first', whole);
    }, CURRENT),
  },
  {
    ...about('list-by-context', 'A list can be kept to one context', 'Filter by contextId.'),
    run: onEach(async (link) => {
      await ownPage(link, {});
      const answer = await list(link, { contextId: unknownTask().id, pageSize: 1 });
      return resultOf(answer).tasks[0]
        ? fail('A context that does not exist has tasks', answer)
        : pass('It can', answer);
    }, CURRENT),
  },
  {
    ...about('list-by-status', 'A list can be kept to one state', 'Filter by status.'),
    run: onEach(async (link) => {
      const { id, status } = (await ownContext(link)).second;
      const other = status.state === 'TASK_STATE_WORKING' ? 'TASK_STATE_REJECTED' : 'TASK_STATE_WORKING';
      const [same, rest] = [
        await ownPage(link, { status: status.state }),
        await ownPage(link, { status: other }),
      ];
      if (rest.tasks.some((task) => task.status.state !== other))
        return fail('It has tasks in other states', rest.answer);
      return same.tasks.some((task) => task.id === id)
        ? pass('It can', same.answer)
        : fail('A task in that state is missing', same.answer);
    }, CURRENT),
  },
  {
    ...about('list-by-time', 'A list can be kept to recent tasks', 'Filter by statusTimestampAfter.'),
    run: onEach(async (link) => {
      const { tasks, answer } = await ownPage(link, { statusTimestampAfter: '2100-01-01T00:00:00Z' });
      return tasks[0] ? fail('It has tasks from before the given time', answer) : pass('It can', answer);
    }, CURRENT),
  },
  {
    ...about(
      'list-omits-artifacts',
      'A list has no artifacts unless asked',
      'Leave the artifacts field out, rather than empty or null.',
    ),
    run: onEach(async (link) => {
      const { answer, first } = await ownPage(link, {});
      if (itemsAt(answer.payloads[0], 'tasks').some((task) => at(task, 'artifacts') !== undefined))
        return fail('A task has an artifacts field', answer);
      return first.artifacts ? pass('It has none', answer) : untestable('The task has no artifacts');
    }, CURRENT),
  },
  {
    ...about('list-includes-artifacts', 'A list has artifacts when asked', 'Honour includeArtifacts.'),
    run: onEach(async (link) => {
      const { tasks, answer, first } = await ownPage(link, { includeArtifacts: true });
      if (!first.artifacts) untestable('The task has no artifacts');
      return tasks.find(({ id }) => id === first.id)?.artifacts
        ? pass('It has', answer)
        : fail('They are missing', answer);
    }, CURRENT),
  },
  {
    id: 'list-bad-page-size',
    title: 'A negative pageSize is refused',
    section: '3.3.2',
    fix: 'Take a pageSize from 1 to 100, and refuse others as invalid.',
    run: refuses({ pageSize: -1 }),
  },
  {
    id: 'list-bad-page-token',
    title: 'A made-up pageToken is refused',
    section: '3.3.2',
    fix: 'Refuse a token that no page gave as invalid.',
    run: refuses({ pageToken: 'not a token' }),
  },
];
