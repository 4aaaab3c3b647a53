import { ALL_VERSIONS } from '../../preview/support.ts';
import { changing, ignoring, resultOf, set, streaming, subscribing, wrongCode } from './spoilers.ts';

const MISMATCH = { error: { code: -32010, message: 'The generation does not match' } };
const BOTH_VERSIONS = ['JSONRPC 1.1', 'JSONRPC 1.0'];
const REST = ['HTTP+JSON 1.1'];

const refusing = (isRefused) => ({
  request: (call) => (isRefused(call.params, call) ? MISMATCH : undefined),
});
const inNewerVersion = (name) => ({
  via: BOTH_VERSIONS,
  ...changing(name, (_params, { headers }) => set(headers, { 'a2a-version': '1.1' })),
});

const FAULTS = {
  'generation-starts-at-one': { result: ({ task }) => task && set(task, { generation: '2' }) },
  'generation-steps': streaming((events) => events.toSpliced(1, 1)),
  'generation-mismatch': wrongCode('SendMessage', -32010),
  'generation-match': refusing(({ configuration }) => configuration?.ifGenerationMatch),
  'generation-match-new-task': refusing(
    ({ message, configuration }) => configuration?.ifGenerationMatch && !message.taskId,
  ),
  'long-poll-behind': refusing(({ currentGeneration }) => currentGeneration),
  'long-poll-waits': ignoring('GetTask', 'currentGeneration'),

  'timeline-kept': resultOf('GetTask', ({ timeline }) => timeline.shift()),
  'timeline-order': resultOf('GetTask', ({ timeline }) => timeline.splice(1, 1)),
  'timeline-length': ignoring('GetTask', 'timelineLength'),
  'timeline-artifacts': resultOf('GetTask', ({ artifacts }) => set(artifacts[0], { startGeneration: '1' })),

  'live-answered': { via: REST, ...streaming((events) => events.slice(0, 1)) },
  'live-takes-input': {
    via: REST,
    async *inputs(lines) {
      yield (await lines.next()).value;
    },
  },
  'message-update-sent': subscribing(({ messageUpdate }) => !messageUpdate),

  'elicitation-listed': resultOf('GetTask', (task) => delete task.elicitations),
  'elicitation-kept': resultOf('GetTask', (task) =>
    set(task, { elicitations: task.elicitations.filter(({ state }) => !state.endsWith('RESOLVED')) }),
  ),

  'older-caller-events': inNewerVersion('SubscribeToTask'),
  'older-caller-fields': inNewerVersion('GetTask'),
};

export const PREVIEW_FAULTS = Object.fromEntries(
  Object.entries(FAULTS).map(([id, fault]) => [id, { server: ALL_VERSIONS, via: ['JSONRPC 1.1'], ...fault }]),
);
