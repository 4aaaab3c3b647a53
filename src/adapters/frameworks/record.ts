import type { TaskHandle } from '../../index.ts';

/**
 * Makes a call on the task from outside the framework's chain of promises. The journal tells calls apart by their
 * `Promise.all` branch, and in a framework that may depend on timing or on its version. Here the names are enough.
 */
function detached<Result>(call: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    queueMicrotask(async () => {
      try {
        resolve(await call());
      } catch (error) {
        reject(error);
      }
    });
  });
}

/** A group whose result must be JSON. If `work` fails in this turn, the framework gets that very error, with its class. */
export async function record<Result>(
  task: TaskHandle,
  name: string,
  work: (key: string) => Result | Promise<Result>,
  options?: { optional?: boolean },
): Promise<Result> {
  let thrown: unknown;
  const keepingError = async ({ key }: { key: string }) => {
    try {
      return await work(key);
    } catch (error) {
      thrown = error;
      throw error;
    }
  };
  try {
    return (await detached(() => task.group(name, keepingError, options))) as Result;
  } catch (error) {
    throw task.signal.aborted ? error : (thrown ?? error);
  }
}

/**
 * For a call whose failure is either tried again or ends the run. A failure of an earlier turn is passed over, so a replay
 * does not sit through the framework's delays again.
 */
export async function recordUntilSuccess<Result>(
  task: TaskHandle,
  name: string,
  work: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    let hasRun = false;
    try {
      return await record(task, name, () => {
        hasRun = true;
        return work();
      });
    } catch (error) {
      if (hasRun || task.signal.aborted || !(error instanceof Error && FAILED_CALL in error)) throw error;
    }
  }
}

/** Marks the error of a model call. The journal keeps the mark, and its own refusals have none. */
export const FAILED_CALL = Symbol.for('tasuki.failedModelCall');
