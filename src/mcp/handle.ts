import { A2AError, quote } from '../protocol/errors.ts';
import type { BridgedAgent, Directory } from './agent.ts';

export interface TaskRef {
  agent: BridgedAgent;
  id: string;
}

/** A handle only names a task. It grants nothing, so it is not signed: the agent checks each use. */
export function handleOf({ agent, id }: TaskRef): string {
  return `${agent.key}#${id}`;
}

export function parseHandle(directory: Directory, handle: string): TaskRef {
  const [, key, id] = /^([^#]+)#(.+)$/s.exec(handle) ?? [];
  const agent = key && directory.find(key);
  if (agent && id) return { agent, id };
  throw new A2AError(
    'TASK_NOT_FOUND',
    `The handle ${quote(handle)} names no task of these agents. Give it exactly as a result gave it`,
  );
}
