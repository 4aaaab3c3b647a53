import { isOutcomeOfStep } from '../agent/journal/format.ts';
import type { TaskStore, TaskWrite } from '../store/task-store.ts';
import { isRecord } from '../support/json.ts';

/** `after` a step is recorded, or `during` it: when its work is done and its result is not yet recorded. */
export type CrashPoint = { after: string } | { during: string };

const stepOf = (point: CrashPoint) => ('after' in point ? point.after : point.during);

function records({ memos = [] }: TaskWrite, step: string): boolean {
  return memos.some((memo) => isOutcomeOfStep(memo, step));
}

/** Stops turns dead at chosen steps. The write never returns, so no `catch` or `finally` of the agent's runs. */
export class Crashes {
  readonly #planned: CrashPoint[] = [];

  /** The steps at which a crash was planned and has not come. */
  get missed(): string[] {
    return this.#planned.map(stepOf);
  }

  plan(point: CrashPoint): void {
    if (!isRecord(point) || typeof stepOf(point) !== 'string')
      throw new TypeError('crash takes { after: step } or { during: step }');
    this.#planned.push(point);
  }

  around(store: TaskStore, cutOff: (taskId: string) => void): TaskStore {
    const append: TaskStore['append'] = async (write) => {
      const index = this.#planned.findIndex((point) => records(write, stepOf(point)));
      const [point] = index < 0 ? [] : this.#planned.splice(index, 1);
      if (!point) return store.append(write);
      if ('after' in point) await store.append(write);
      cutOff(write.taskId);
      await store.renew([{ taskId: write.taskId, fence: write.fence as number }], 0);
      return new Promise(() => {});
    };
    return { ...store, append };
  }
}
