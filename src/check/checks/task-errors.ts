import { mediaTypesOverlap } from '../../support/media-types.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { untestable } from '../finding.ts';
import { unknownTask, unknownTaskAnswer } from '../scenarios/probe.ts';
import { requireCapability, sendPrompt } from '../scenarios/shared.ts';
import { finishedTask } from '../scenarios/tasks.ts';
import { expectError } from '../wire/expect-error.ts';

const NOT_FOUND = 'Answer TaskNotFoundError: -32001, HTTP 404 or NOT_FOUND.';
const UNSUPPORTED = 'Answer UnsupportedOperationError: -32004, HTTP 400 or FAILED_PRECONDITION.';
const ODD_TYPE = 'application/x-tasuki-check';

// 0.3 names no error for most of these cases, so those checks keep to 1.0.
export const TASK_ERRORS: Check[] = [
  {
    id: 'get-unknown-task',
    title: 'Reading an unknown task gives TaskNotFoundError',
    section: '3.1.3',
    fix: NOT_FOUND,
    run: onEach(async (link) => expectError(link, await unknownTaskAnswer(link), 'TASK_NOT_FOUND')),
  },
  {
    id: 'cancel-unknown-task',
    title: 'Canceling an unknown task gives TaskNotFoundError',
    section: '3.1.5',
    fix: NOT_FOUND,
    run: onEach(async (link) =>
      expectError(link, await link.call('CancelTask', unknownTask()), 'TASK_NOT_FOUND'),
    ),
  },
  {
    id: 'subscribe-unknown-task',
    title: 'Subscribing to an unknown task gives TaskNotFoundError',
    section: '3.1.6',
    fix: NOT_FOUND,
    run: onEach(async (link) => {
      requireCapability(link, 'streaming');
      return expectError(link, await link.call('SubscribeToTask', unknownTask()), 'TASK_NOT_FOUND');
    }, CURRENT),
  },
  {
    id: 'send-to-unknown-task',
    title: 'A message to an unknown task gives TaskNotFoundError',
    section: '3.4.2',
    fix: `${NOT_FOUND} A client cannot choose the id of a new task.`,
    run: onEach(async (link) => {
      const answer = await sendPrompt(link, { taskId: unknownTask().id });
      return expectError(link, answer, 'TASK_NOT_FOUND');
    }, CURRENT),
  },
  {
    id: 'send-to-finished-task',
    title: 'A message to a finished task gives UnsupportedOperationError',
    section: '3.1.1',
    fix: UNSUPPORTED,
    run: onEach(async (link) => {
      const answer = await sendPrompt(link, { taskId: (await finishedTask(link)).id });
      return expectError(link, answer, 'UNSUPPORTED_OPERATION');
    }, CURRENT),
  },
  {
    id: 'subscribe-finished-task',
    title: 'Subscribing to a finished task gives UnsupportedOperationError',
    section: '3.1.6',
    fix: UNSUPPORTED,
    run: onEach(async (link) => {
      requireCapability(link, 'streaming');
      const { id } = await finishedTask(link);
      return expectError(link, await link.call('SubscribeToTask', { id }), 'UNSUPPORTED_OPERATION');
    }, CURRENT),
  },
  {
    id: 'unsupported-media-type',
    title: 'A part of a type that the card does not list is refused',
    section: '3.1.1',
    fix: "Compare each part's mediaType with the input modes, and answer ContentTypeNotSupportedError.",
    // An agent may take more than it lists.
    advisory: true,
    run: onEach(async (link, { card, settings }) => {
      const modes = [...card.defaultInputModes, ...card.skills.flatMap(({ inputModes = [] }) => inputModes)];
      if (modes.some((mode) => mediaTypesOverlap(mode, ODD_TYPE))) untestable('The agent takes any type');
      const parts = [{ text: settings.prompt }, { raw: 'AA==', mediaType: ODD_TYPE }];
      return expectError(link, await sendPrompt(link, { parts }), 'CONTENT_TYPE_NOT_SUPPORTED');
    }, CURRENT),
  },
];
