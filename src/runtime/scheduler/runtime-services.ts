import type { PushRegistry } from '../../push/registry.ts';
import type { Log } from '../../support/log.ts';
import type { TaskLog } from '../log/task-log.ts';
import type { Probation } from './probation.ts';
import type { Watchdog } from './watchdog.ts';
import type { WorkerSlots } from './worker-slots.ts';

/** What the agents of one server share. */
export interface RuntimeServices {
  taskLog: TaskLog;
  workerSlots: WorkerSlots;
  probation: Probation;
  watchdog: Watchdog;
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
