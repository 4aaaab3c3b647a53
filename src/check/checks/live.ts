import { describeState, isSettled, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { type Check, JSON_RPC, onEach, PREVIEW } from '../check.ts';
import { fail, pass, untestable, warn } from '../finding.ts';
import { liveConversation, watchedAnswer } from '../scenarios/preview.ts';
import { describeOutcome, requireCapability, resultOf, userMessage } from '../scenarios/shared.ts';
import type { Answer } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';
import { lastState } from './streams.ts';

function liveFault(link: Link, detail: string, answer: Answer) {
  return JSON_RPC.has(link)
    ? warn(`${detail}; the draft does not define the call for JSON-RPC`, answer)
    : fail(detail, answer);
}

export const LIVE: Check[] = [
  {
    id: 'live-answered',
    title: 'A message on a live stream gets its result',
    section: '3.1',
    fix: 'Implement SendLiveMessage, which is POST /live on HTTP+JSON, and go on sending events after the last input.',
    run: onEach(async (link, { settings }) => {
      requireCapability(link, 'streaming');
      const leave = new AbortController();
      // The stream may rightly stay open at a question.
      const onResult = (event: object) =>
        isSettled(statusOf(event as StreamResponse)?.state ?? 0) && leave.abort();
      const request = { message: userMessage(settings.prompt) };
      const answer = await link.call('SendLiveMessage', request, { leave: leave.signal, onResult });
      const [[first], state] = [answer.results, lastState(answer.results)];
      if (!first) return liveFault(link, describeOutcome(answer), answer);
      if (!first.task && !first.message) return liveFault(link, 'It begins with an update', answer);
      if (first.message || isSettled(state)) return pass('It does', answer);
      if (answer.ending === 'timeout') untestable(`The task is still ${describeState(state)}`, answer);
      return liveFault(link, `The stream ended while the task was ${describeState(state)}`, answer);
    }, PREVIEW),
  },
  {
    id: 'live-takes-input',
    title: 'A question is answered on the live stream that asked it',
    section: '3.1',
    fix: 'Read inputs for as long as the call is open. Over HTTP, each is a line of JSON, and no proxy may wait for the whole body.',
    run: onEach(async (link) => {
      const { answer, later } = await liveConversation(link);
      if (!answer.results[0]) return liveFault(link, describeOutcome(answer), answer);
      if (!later) return untestable('After --ask-prompt the agent asked nothing', answer);
      if (later.some(({ statusUpdate, artifactUpdate }) => statusUpdate ?? artifactUpdate))
        return pass('The task went on', answer);
      const why = answer.error ? `: ${describeOutcome(answer)}` : '';
      return liveFault(link, `The task did not go on after the answer${why}`, answer);
    }, PREVIEW),
  },
  {
    id: 'message-update-sent',
    title: "A subscriber hears of the caller's message",
    section: '4.2.3',
    fix: 'Send a messageUpdate, with its generation, to each 1.1 subscriber when a message is added to the task.',
    run: onEach(async (link, subject) => {
      requireCapability(link, 'streaming');
      const { reply, answered, streams } = await watchedAnswer(link, subject);
      resultOf(answered);
      const stream = streams.newer ?? untestable('The subscription ended at the question');
      const heard = stream.results.flatMap(({ messageUpdate: update }) =>
        update?.message.messageId === reply.messageId ? update : [],
      );
      if (heard.length !== 1) return fail(`It got ${heard.length} updates with the message`, stream);
      return heard[0]?.generation ? pass('It does', stream) : fail('The update has no generation', stream);
    }, PREVIEW),
  },
];
