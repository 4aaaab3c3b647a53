import type { PushRegistry } from '../../push/registry.ts';
import type { Log } from '../../support/log.ts';
import type { TaskLog } from '../log/task-log.ts';
import type { Capacity } from './capacity.ts';

/** What the agents of one server share. */
export interface RuntimeServices {
  taskLog: TaskLog;
  turnCapacity: Capacity;
  log: Log;
  /** How long after its process dies a turn may be taken over. */
  leaseMs: number;
  deduplicate: boolean;
  limits: { runningTurns: number; queuedTurns: number; callerActiveTasks?: number };
  turnTimeoutMs?: number;
  answerTimeoutMs?: number;
  retentionMs?: number;
  /** Absent if push is off. */
  push?: PushRegistry;
}
