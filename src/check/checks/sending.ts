import { describeState, isSettled, isTerminal } from '../../protocol/task-state.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, pass, skip, untestable, warn } from '../finding.ts';
import { longSend, longTask } from '../scenarios/long-task.ts';
import { contentOf, describeOutcome, resultOf, taskIn } from '../scenarios/shared.ts';
import { plainSend, plainTask, secondSend } from '../scenarios/tasks.ts';

export const SENDING: Check[] = [
  {
    id: 'send-answered',
    title: 'A message gets a task or a message',
    section: '3.1.1',
    fix: 'Answer SendMessage with {"task": …} or {"message": …}.',
    run: onEach(async (link) => {
      const answer = await plainSend(link);
      const [result] = answer.results;
      if (result) return pass(`It got a ${result.task ? 'task' : 'message'}`, answer);
      if (answer.ending === 'timeout')
        return skip('The agent took too long. Give a quicker --prompt or more --wait', answer);
      const isDeclined = /^(INVALID_PARAMS|CONTENT_TYPE_NOT_SUPPORTED)$/.test(answer.error?.meaning ?? '');
      return isDeclined
        ? warn(`${describeOutcome(answer)}. Give a --prompt that it takes`, answer)
        : fail(describeOutcome(answer), answer);
    }),
  },
  {
    id: 'send-blocks',
    title: 'A send waits until the task is finished or asks',
    section: '3.2.2',
    fix: 'Unless returnImmediately is true, answer only in a terminal or interrupted state.',
    run: onEach(async (link) => {
      const answer = await plainSend(link);
      const { state } = taskIn(answer).status;
      return (isSettled(state) ? pass : fail)(`It returned with the task ${describeState(state)}`, answer);
    }),
  },
  {
    id: 'send-returns-immediately',
    title: 'With returnImmediately, a send does not wait',
    section: '3.2.2',
    fix: 'Answer as soon as the task exists.',
    run: onEach(async (link) => {
      const answer = await longSend(link);
      if (answer.ending === 'timeout') return fail(describeOutcome(answer), answer);
      const { state } = taskIn(answer, '--long-prompt').status;
      if (!isSettled(state)) return pass('It returned while the task was running', answer);
      return warn(
        `It returned with the task ${describeState(state)}: it waited, or --long-prompt is not long`,
        answer,
      );
    }),
  },
  {
    id: 'get-task',
    title: 'A task can be read back',
    section: '3.1.3',
    fix: 'Store the task, with its artifacts, before answering.',
    run: onEach(async (link) => {
      const sent = await plainSend(link);
      const given = taskIn(sent);
      const answer = await link.call('GetTask', { id: given.id });
      const [task] = answer.results;
      if (task?.id !== given.id)
        return fail(task ? 'It gave another task' : describeOutcome(answer), sent, answer);
      const isSame = task.status.state === given.status.state && contentOf(task) === contentOf(given);
      return isSame || !isTerminal(given.status.state)
        ? pass('It is the task that the send gave', answer)
        : fail('Its state or artifacts differ from those that the send gave', sent, answer);
    }),
  },
  {
    id: 'task-ids-unique',
    title: 'Each new task has a new id',
    section: '3.4.2',
    fix: 'Generate an id for each task.',
    run: onEach(async (link) => {
      const first = await plainTask(link);
      const { answer } = await secondSend(link);
      if (taskIn(answer).id !== first.id) return pass('Two tasks have different ids', answer);
      return isTerminal(first.status.state)
        ? fail('Two tasks have the same id', answer)
        : skip('The second message went on with the first task', answer);
    }),
  },
  {
    id: 'context-kept',
    title: 'A message in a context stays in it',
    section: '3.4.1',
    fix: "Keep the message's contextId, or refuse it. Never put a new one in its place.",
    run: onEach(async (link) => {
      const { contextId, answer } = await secondSend(link);
      if (!contextId) untestable('The agent gave no context');
      const { task, message, statusUpdate, artifactUpdate } = resultOf(answer);
      return (task ?? message ?? statusUpdate ?? artifactUpdate).contextId === contextId
        ? pass('The answer has the same contextId', answer)
        : fail('The answer has another contextId, or none', answer);
    }),
  },
  {
    id: 'cancel-running-task',
    title: 'A running task can be canceled',
    section: '3.1.5',
    fix: 'Stop the work and store the canceled state, or answer TaskNotCancelableError.',
    run: onEach(async (link, subject) => {
      const { before, canceled, after } = await longTask(link, subject);
      if (isTerminal(resultOf(before).status.state))
        untestable('The task ended first. Give a longer --long-prompt');
      if (canceled.error?.meaning === 'TASK_NOT_CANCELABLE')
        return warn('The agent will not cancel a running task, which it may choose', canceled);
      if (!canceled.results[0] || !after) return fail(describeOutcome(canceled), canceled);
      const { state } = after.status;
      if (state === 'TASK_STATE_CANCELED') return pass('It is canceled', canceled);
      const claimed = canceled.results[0].status.state === 'TASK_STATE_CANCELED';
      return (claimed ? fail : warn)(
        `The cancel succeeded, and then the task is ${describeState(state)}`,
        canceled,
      );
    }),
  },
  {
    id: 'cancel-twice',
    title: 'A second cancel does no harm',
    section: '3.3.1',
    fix: 'Answer with the canceled task, or with TaskNotCancelableError.',
    run: onEach(async (link, subject) => {
      const { after, again } = await longTask(link, subject);
      if (after?.status.state !== 'TASK_STATE_CANCELED') untestable('The task was not canceled');
      const isHarmless = again.error
        ? /^TASK_NOT_/.test(again.error.meaning)
        : again.results[0]?.status.state === 'TASK_STATE_CANCELED';
      return (isHarmless ? pass : fail)(describeOutcome(again), again);
    }, CURRENT),
  },
];
