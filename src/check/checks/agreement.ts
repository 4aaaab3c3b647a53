import { isSettled } from '../../protocol/task-state.ts';
import type { Task } from '../../protocol/types.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, listed, pass, untestable } from '../finding.ts';
import { reachable } from '../scenarios/probe.ts';
import { contentOf, describeOutcome, resultOf } from '../scenarios/shared.ts';
import { plainTask } from '../scenarios/tasks.ts';
import type { Subject } from '../subject.ts';
import type { Link } from '../wire/link.ts';

/** The next interface that reaches the same tasks as the same caller. Comparing each with its next covers them all. */
function nextInterface(
  link: Link,
  { links, callers }: Subject,
  scope = (_other: Link) => true,
): Promise<Link> {
  const isWithheld = ({ url }: Link) => callers.first.credentials.withheldFrom(url);
  const alike = links.filter((other) => scope(other) && isWithheld(other) === isWithheld(link));
  const next = alike[(alike.indexOf(link) + 1) % alike.length];
  return next && next !== link ? reachable(next) : untestable('There is no other interface to compare with');
}

function viewOf(task: Task): Record<string, unknown> {
  return { state: task.status.state, context: task.contextId, artifacts: contentOf(task) };
}

export const AGREEMENT: Check[] = [
  {
    id: 'bindings-share-tasks',
    title: 'A task looks the same on every interface',
    section: '5.1',
    fix: 'Put one handler and one store behind all bindings and versions.',
    run: onEach(async (link, subject) => {
      const other = await nextInterface(link, subject);
      const { id } = await plainTask(link);
      const [here, there] = [await link.call('GetTask', { id }), await other.call('GetTask', { id })];
      if (!isSettled(resultOf(here).status.state)) untestable('The task is still at work');
      if (!there.results[0]) return fail(`On ${other.name}, ${describeOutcome(there)}`, here, there);
      const [one, two] = [viewOf(resultOf(here)), viewOf(there.results[0])];
      const differing = Object.keys(one).filter((name) => one[name] !== two[name]);
      return differing.length > 0
        ? fail(`On ${other.name} it differs in: ${listed(differing)}`, here, there)
        : pass('The next interface shows the same task', here, there);
    }),
  },
  {
    id: 'bindings-share-lists',
    title: 'A list is the same on every binding',
    section: '5.1',
    fix: 'Have each binding identify the caller and read the filters in the same way.',
    run: onEach(async (link, subject) => {
      const other = await nextInterface(link, subject, CURRENT.has);
      const { contextId = untestable('The agent gave no context') } = await plainTask(link);
      const request = { contextId, historyLength: 0 };
      const [here, there] = [await link.call('ListTasks', request), await other.call('ListTasks', request)];
      const [one, two] = [here, there].map((answer) =>
        String(
          resultOf(answer)
            .tasks.map(({ id }) => id)
            .sort(),
        ),
      );
      if (!one && !two) untestable('Both lists are empty', here);
      return one === two
        ? pass('The next binding lists the same tasks', here, there)
        : fail(`${other.name} lists other tasks`, here, there);
    }, CURRENT),
  },
];
