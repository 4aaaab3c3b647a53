import type { AgentExtension } from '../../protocol/card-types.ts';
import { FILES_EXTENSION, FILES_PATH, type FilesParams } from '../../protocol/files.ts';
import type { Settings } from '../options/options.ts';

export function uploadPathOf(agentPath: string, tenant: string | undefined): string {
  return `${agentPath}${tenant === undefined ? '' : `/tenants/${tenant}`}${FILES_PATH}`;
}

/** Without `uploadPath`, the card says only where the server's files are. */
export function filesExtension(
  { files, limits }: Settings,
  {
    serverUrl,
    storeName,
    uploadPath,
  }: { serverUrl: string; storeName: string; uploadPath: string | undefined },
): AgentExtension {
  const params = {
    downloadUrl: `${serverUrl}${FILES_PATH}/${storeName}`,
    ...(uploadPath !== undefined && {
      uploadUrl: serverUrl + uploadPath,
      maxFileBytes: String(files.maxFileBytes),
      maxRequestBytes: String(limits.requestBytes),
    }),
  } satisfies FilesParams;
  return {
    uri: FILES_EXTENSION,
    description: 'Large files travel over HTTP, and messages name them by URL.',
    params,
  };
}
