import { isRecord } from '../../support/json.ts';
import { record } from './fields.ts';

/** A stream has one task, so an update that names none is for that one. The function takes each repaired event in turn. */
export function taskIdFiller(requestedId?: string): (event: unknown) => unknown {
  let taskId: unknown = requestedId;
  return (event) => {
    if (!isRecord(event)) return event;
    const update = record(event.statusUpdate ?? event.artifactUpdate);
    taskId = update?.taskId ?? record(event.task)?.id ?? record(event.message)?.taskId ?? taskId;
    if (!update || update.taskId !== undefined) return event;
    return { ...event, [event.statusUpdate ? 'statusUpdate' : 'artifactUpdate']: { ...update, taskId } };
  };
}
