import { recordError } from '../journal/errors.ts';
import { idempotencyKey } from '../journal/format.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { asJson } from './step.ts';

/** Like a step, it never runs again once it has an outcome. Until then it runs from its top in each turn, so it may wait. */
export function group<Result>(
  run: AgentRun,
  name: string,
  work: (group: { key: string }) => unknown,
  optional: boolean,
): Promise<Result> {
  const { journal } = run;
  return journal.perform({
    kind: 'group',
    name,
    optional: optional || undefined,
    async start(call) {
      if (call.mustBeStoredFirst && call.isNew) await run.store(call.record);
      // A process that wakes from a pause must not begin work that another has taken over.
      const confirmed = run.output.isLive && run.output.turn?.confirmLease();
      if (confirmed) await confirmed;
      if (journal.stopped) return {};
      try {
        const value = await journal.within(call, async () => {
          const result = await work({ key: idempotencyKey(run.keysFrom, call.record.key) });
          journal.checkQuestionsAsked();
          return result;
        });
        return { value: asJson(value) };
      } catch (error) {
        if (!journal.stopped) run.log.warn({ err: error, taskId: run.id, group: name }, 'a group failed');
        return { error: recordError(error) };
      }
    },
  });
}
