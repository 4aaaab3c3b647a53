import type { ServerContext } from '@modelcontextprotocol/server';
import { textOf } from '../protocol/parts.ts';
import { describeState } from '../protocol/task-state.ts';
import type { TaskStatus } from '../protocol/types.ts';
import { oneLine } from './describe.ts';

/** This many progress notifications may be sent at once, and then one in each interval. */
const BURST = 50;
const INTERVAL_MS = 100;

export function noteOf({ state, message }: TaskStatus): string {
  return oneLine(textOf(message), 1000) || describeState(state);
}

/** Reports statuses to a client that asked for progress. A2A has no total, so `progress` only counts. */
export function progressReporter({ mcpReq }: ServerContext): (status: TaskStatus) => void {
  const progressToken = mcpReq._meta?.progressToken;
  const startedAt = performance.now();
  let progress = 0;
  return (status) => {
    const allowance = BURST + (performance.now() - startedAt) / INTERVAL_MS;
    if (progressToken === undefined || progress >= allowance) return;
    const params = { progressToken, progress: ++progress, message: noteOf(status) };
    // It fails only if the client has gone, which the request's signal tells.
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
  };
}
