import { A2AError, aboutTask } from '../../protocol/errors.ts';
import { type LargeTask, sizeOfParts, wholeTask } from '../../protocol/large-task.ts';
import { describeState } from '../../protocol/task-state.ts';
import type { Task } from '../../protocol/types.ts';

/** gRPC sends a task as one message, so it must fit in memory. The error tells the state, since a send or a cancel has had its effect. */
export function loadTask(task: LargeTask, maxBytes: number): Promise<Task> {
  let bytes = 0;
  return wholeTask(task, (piece) => {
    const { parts, metadata } =
      piece.message ??
      piece.artifactUpdate?.artifact ??
      piece.entry?.message ??
      piece.entry?.status?.message ??
      {};
    bytes += sizeOfParts(parts) + (metadata ? JSON.stringify(metadata).length : 0);
    if (bytes <= maxBytes) return piece;
    throw new A2AError(
      'UNSUPPORTED_OPERATION',
      `The task is ${describeState(task.status.state)}, and is larger than the limit of ${maxBytes} bytes for gRPC (limits.grpcTaskBytes). Read it over JSON-RPC or HTTP+JSON`,
      { details: aboutTask(task.id) },
    );
  });
}
