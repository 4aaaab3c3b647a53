import type { AgentClient } from '../client/agent-client.ts';
import { hasReason } from '../protocol/errors.ts';
import { withOutputUrls } from '../protocol/files.ts';

/** A host does not have the bridge's credentials, so it is given a signed link to each file that the agent stores. */
export function withSignedLinks<Result extends object>(
  client: AgentClient,
  result: Result,
  signal?: AbortSignal,
): Promise<Result> {
  return withOutputUrls(result, async (part) => {
    if (!client.files.locate(part.url)) return undefined;
    return client
      .signedUrl(part, { signal })
      .catch((error) => (hasReason(error, 'FILE_NOT_FOUND') ? undefined : Promise.reject(error)));
  });
}
