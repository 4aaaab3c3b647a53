import { quote } from '../../protocol/errors.ts';
import { textOf } from '../../protocol/parts.ts';
import { describeState, TASK_STATES } from '../../protocol/task-state.ts';
import type { ListTasksRequest, TaskState } from '../../protocol/types.ts';
import { timestampOf } from '../../support/duration.ts';
import { connectWithFlags } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, UsageError } from '../exit.ts';
import { printJson, printTable, remark, shellWord } from '../output.ts';

interface ListFlags
  extends ConnectionFlags,
    Pick<ListTasksRequest, 'contextId' | 'pageSize' | 'pageToken' | 'timelineLength'> {
  status?: string;
  since?: string;
  withArtifacts?: boolean;
}

const EXCERPT_LENGTH = 40;

export function stateNamed(name: string): TaskState {
  const wanted = describeState(name.toUpperCase().replace(/[- ]/g, '_') as TaskState).replace(
    'cancelled',
    'canceled',
  );
  const states = TASK_STATES.slice(1);
  const state = states.find((one) => describeState(one) === wanted);
  if (state) return state;
  throw new UsageError(
    `There is no state ${quote(name)}. They are ${states.map((one) => describeState(one).replace(' ', '-')).join(', ')}`,
  );
}

export async function listCommand(url: string, flags: ListFlags): Promise<void> {
  const { contextId, pageSize, pageToken, timelineLength, withArtifacts: includeArtifacts } = flags;
  const status = flags.status === undefined ? undefined : stateNamed(flags.status);
  const statusTimestampAfter = await asUsage(() => timestampOf(flags.since, '--since'));
  const { agent, signal } = await connectWithFlags(url, flags);
  const page = await agent.listTasks({
    contextId,
    status,
    statusTimestampAfter,
    pageSize,
    pageToken,
    includeArtifacts,
    timelineLength,
    signal,
  });
  if (flags.output === 'json') return printJson(page);
  const rows = page.tasks.map((task) => [
    task.id,
    describeState(task.status.state),
    task.status.timestamp ?? '',
    textOf(task.history?.[0]).slice(0, EXCERPT_LENGTH),
  ]);
  if (rows.length > 0) printTable(['TASK', 'STATE', 'UPDATED', 'MESSAGE'], rows);
  const more = page.nextPageToken && `. For more, add --page-token ${shellWord(page.nextPageToken)}`;
  remark(`${rows.length} of ${Math.max(page.totalSize, rows.length)} tasks${more}`);
}
