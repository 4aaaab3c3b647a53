import { A2AError } from '../../protocol/errors.ts';
import type { Scope } from '../../store/task-store.ts';
import { KeyedMutex } from '../../support/keyed-mutex.ts';
import type { RuntimeServices } from '../scheduler/runtime-services.ts';

/** Holds each caller to its number of tasks that are queued, running or asleep, across all replicas. */
export class CallerLimit {
  readonly #services: RuntimeServices;
  readonly #admissions = new KeyedMutex();

  constructor(services: RuntimeServices) {
    this.#services = services;
  }

  within<Result>(scope: Scope, admit: () => Promise<Result>): Promise<Result> {
    const limit = this.#services.limits.callerActiveTasks;
    if (limit === undefined) return admit();
    const check = async () => {
      if (
        (await this.#services.taskLog.store.countTasks(scope, [
          'TASK_STATE_SUBMITTED',
          'TASK_STATE_WORKING',
        ])) < limit
      )
        return admit();
      throw new A2AError('RESOURCE_EXHAUSTED', `The caller is at its limit of ${limit} active tasks`, {
        retryAfterSeconds: 1,
      });
    };
    return this.#admissions.run(scope.owner, check);
  }
}
