import { isTerminal, statusOf } from '../protocol/task-state.ts';
import type { StreamResponse, Task } from '../protocol/types.ts';
import { orSkip } from './finding.ts';
import type { Subject } from './subject.ts';
import type { Answer } from './wire/answer.ts';
import type { Link } from './wire/link.ts';

const CLEANUP = { isCleanup: true };
const isSend = ({ operation }: Answer) => operation.startsWith('Send');

/** A send that timed out never returned its task's id. The task is found by the message in its history. */
async function tasksOfUnansweredSends(link: Link, { links }: Subject): Promise<string[]> {
  const unanswered = link.answers.filter((one) => isSend(one) && one.ending !== 'closed' && !one.results[0]);
  const lister = links.find((other) => !other.isLegacy && other.answers.some(({ frames }) => frames[0]));
  if (unanswered.length === 0 || !lister) return [];
  const isOurs = ({ history = [] }: Task) =>
    unanswered.some(({ messageId }) => history.some((message) => message.messageId === messageId));
  const listed = await orSkip(() => lister.call('ListTasks', { pageSize: 50 }, CLEANUP));
  return 'results' in listed ? (listed.results[0]?.tasks.filter(isOurs).map(({ id }) => id) ?? []) : [];
}

function unfinishedOn({ answers }: Link): string[] {
  const [started, finished] = [new Set<string>(), new Set<string>()];
  for (const answer of answers) {
    const isTask = answer.operation === 'GetTask' || answer.operation === 'CancelTask';
    for (const result of answer.results) {
      const event = (isTask ? { task: result } : result) as StreamResponse;
      const id = event.task?.id ?? event.statusUpdate?.taskId;
      if (id && isSend(answer)) started.add(id);
      if (id && isTerminal(statusOf(event)?.state ?? 0)) finished.add(id);
    }
  }
  return [...started].filter((id) => !finished.has(id));
}

async function cancel(link: Link, id: string): Promise<boolean> {
  const { error, results } = await link.call('CancelTask', { id }, CLEANUP);
  if (results[0] || error?.meaning === 'TASK_NOT_FOUND') return true;
  const [task] = (await link.call('GetTask', { id }, CLEANUP)).results;
  return task !== undefined && isTerminal(task.status.state);
}

/** Cancels the tasks that the run started and did not see finish. Gives the ids of those that would not stop. */
export async function cancelOwnTasks(subject: Subject): Promise<string[]> {
  const left = subject.links.map(async (link) => {
    const ids = new Set([...unfinishedOn(link), ...(await tasksOfUnansweredSends(link, subject))]);
    const outcomes = await Promise.all([...ids].map((id) => orSkip(() => cancel(link, id))));
    return [...ids].filter((_id, index) => outcomes[index] !== true);
  });
  return (await Promise.all(left)).flat();
}
