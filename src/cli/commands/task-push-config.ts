import type { TaskPushNotificationConfig } from '../../protocol/types.ts';
import { connectWithFlags } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { UsageError } from '../exit.ts';
import { printJson, printTable, remark } from '../output.ts';

/** Text output says only which secrets a webhook has. JSON output is what the agent returned. */
function show(configs: TaskPushNotificationConfig[], returned: object, { output }: ConnectionFlags): void {
  const rows = configs.map(({ id = '', url, token, authentication }) => [
    id,
    url,
    [token && 'token', authentication?.scheme].filter(Boolean).join(', '),
  ]);
  if (output === 'json') printJson(returned);
  else printTable(['ID', 'URL', 'SECRETS'], rows);
}

export async function createCommand(
  url: string,
  taskId: string,
  webhook: string,
  flags: ConnectionFlags & { id?: string; token?: string; auth?: string },
): Promise<void> {
  const [, scheme, credentials] = /^(\S+) +(\S.*)$/.exec(flags.auth ?? '') ?? [];
  if (flags.auth !== undefined && !scheme)
    throw new UsageError('--auth takes a scheme and credentials, such as "Bearer abc"');
  const { agent, signal } = await connectWithFlags(url, flags);
  const config = {
    url: webhook,
    id: flags.id,
    token: flags.token,
    authentication: scheme ? { scheme, credentials } : undefined,
  };
  const created = await agent.createPushConfig(taskId, config, { signal });
  show([created], created, flags);
}

export async function listCommand(url: string, taskId: string, flags: ConnectionFlags): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const page = await agent.listPushConfigs(taskId, { signal });
  show(page.configs, page, flags);
  if (page.nextPageToken) remark('The agent has more webhooks than it has listed.');
}

export async function getCommand(
  url: string,
  taskId: string,
  id: string,
  flags: ConnectionFlags,
): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const config = await agent.getPushConfig(taskId, id, { signal });
  show([config], config, flags);
}

export async function deleteCommand(
  url: string,
  taskId: string,
  id: string,
  flags: ConnectionFlags,
): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  await agent.deletePushConfig(taskId, id, { signal });
  if (flags.output === 'json') printJson({});
  else remark(`Deleted the webhook ${id}`);
}
