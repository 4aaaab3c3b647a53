import type { LanguageModelMiddleware } from 'ai';
import type { TaskHandle } from '../../index.ts';
import { callModel } from '../frameworks/model-call.ts';
import type { RunOptions } from '../frameworks/options.ts';
import {
  addPart,
  endFacts,
  type Generated,
  noteFacts,
  revived,
  type StreamPart,
  storable,
  type WrapGenerate,
  type WrapStream,
} from './model-parts.ts';
import { CallTimer, type Timeouts } from './timeouts.ts';

interface Recorder {
  task: TaskHandle;
  show?: RunOptions['show'];
  timeouts?: Timeouts;
  /** Gives the recorded result of the next call, or makes it. */
  record<Result>(call: () => Promise<Result>): Promise<Result>;
}

const signalFor = (...signals: (AbortSignal | undefined)[]) =>
  AbortSignal.any(signals.filter((signal) => signal !== undefined));

/** A provider's id is `openai.chat` or the like. */
const identify = ({ provider, modelId }: { provider: string; modelId: string }) => ({
  provider: provider.split('.')[0],
  model: modelId,
});

function wrapGenerate({ task, show, record }: Recorder): WrapGenerate {
  return async ({ model, params }) => {
    const recorded = await record(() =>
      callModel(task, { ...identify(model), show }, async (facts) => {
        const abortSignal = signalFor(task.signal, params.abortSignal);
        // The request holds the whole prompt, and the headers may hold cookies.
        const { request, response, ...result } = await model.doGenerate({ ...params, abortSignal });
        const { id, modelId, timestamp } = response ?? {};
        Object.assign(facts, endFacts(result), { responseId: id, responseModel: modelId });
        return { ...result, content: result.content.map(storable), response: { id, modelId, timestamp } };
      }),
    );
    return {
      ...recorded,
      content: recorded.content.map(revived),
      response: revived(recorded.response),
    } as Generated;
  };
}

/** Text goes on as it comes. Tool calls and the end are held back until the response is recorded, so nothing acts on one that a crash may lose. */
function wrapStream({ task, show, timeouts, record }: Recorder): WrapStream {
  return ({ model, params }) =>
    new Promise((resolve, reject) => {
      let output!: ReadableStreamDefaultController<StreamPart>;
      const canceled = new AbortController();
      const stream = new ReadableStream<StreamPart>({
        start: (controller) => {
          output = controller;
        },
        cancel: (reason) => canceled.abort(reason),
      });
      const send = (part: StreamPart) => canceled.signal.aborted || output.enqueue(part);
      /** Set once the provider has begun to answer in this turn. */
      let held: StreamPart[] | undefined;

      const call = () =>
        callModel(task, { ...identify(model), show }, async (facts) => {
          const timer = new CallTimer(timeouts);
          try {
            const abortSignal = signalFor(task.signal, params.abortSignal, canceled.signal, timer.signal);
            const response = await model.doStream({ ...params, abortSignal });
            const parts: StreamPart[] = [];
            held = [];
            resolve({ ...response, stream });
            for await (const part of response.stream) {
              if (part.type === 'error') throw part.error;
              timer.heard(part.type);
              noteFacts(facts, part);
              addPart(parts, part);
              if (held.length > 0 || part.type === 'tool-call' || part.type === 'finish') held.push(part);
              else send(part);
            }
            abortSignal.throwIfAborted();
            if (!parts.some(({ type }) => type === 'finish'))
              throw new Error("The model's response ended before it was complete");
            return parts;
          } finally {
            timer.clear();
          }
        });

      void record(call)
        .then(
          (parts) => {
            resolve({ stream });
            for (const part of held ?? parts.map(revived)) send(part);
          },
          (error) => (held ? send({ type: 'error', error }) : reject(error)),
        )
        .then(() => canceled.signal.aborted || output.close());
    });
}

export function recordingMiddleware(recorder: Recorder): LanguageModelMiddleware {
  return {
    specificationVersion: 'v3',
    wrapGenerate: wrapGenerate(recorder),
    wrapStream: wrapStream(recorder),
  };
}

/**
 * Middleware that records each call to a model as a step of the task, counts its tokens, and aborts it on cancel. It is
 * for code that `runModel` does not drive, such as `generateText` or a Mastra agent.
 *
 * @example
 * const durable = wrapLanguageModel({ model, middleware: durableCalls(task) });
 */
export function durableCalls(
  task: TaskHandle,
  { name = 'model' }: { name?: string } = {},
): LanguageModelMiddleware {
  let isBusy = false;
  return recordingMiddleware({
    task,
    async record<Result>(call: () => Promise<Result>) {
      // A later turn could give each of them the other's response.
      if (isBusy)
        throw new Error('Calls that run side by side each need their own durableCalls(task, { name })');
      isBusy = true;
      try {
        return (await task.step(name, call)) as Result;
      } finally {
        isBusy = false;
      }
    },
  });
}
