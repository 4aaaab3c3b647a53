import { useContext, useState } from 'preact/hooks';
import { type FileName, filePathOf } from '../../../protocol/files.ts';
import { requireHttpUrl } from '../../../support/urls.ts';
import type { Server } from '../server.ts';
import { Button } from '../ui/buttons.tsx';
import { ErrorNotice } from '../ui/notices.tsx';
import { ServerContext } from '../ui/server-context.ts';

/** The browser follows a short-lived link, so the file goes to the disk and not through the page. */
async function download(server: Server, file: FileName): Promise<void> {
  const { url } = await server.post<{ url: string }>(`${filePathOf(file)}/link?expiresInMs=60000`, {});
  Object.assign(document.createElement('a'), {
    href: requireHttpUrl(url).href,
    download: '',
    rel: 'noreferrer',
  }).click();
}

/** A file that the agent's server stores, and gives only to its owner. */
export function StoredFile({ file, type, name }: { file: FileName; type: string; name: string }) {
  const server = useContext(ServerContext) as Server;
  const [error, setError] = useState<unknown>();
  return (
    <>
      <div class="file line">
        <bdi class="clip">{name}</bdi>
        <span class="muted clip grow">{type}</span>
        <Button
          aria-label={`Download ${name}`}
          onClick={() => download(server, file).then(setError, setError)}
        >
          Download
        </Button>
      </div>
      <ErrorNotice error={error} />
    </>
  );
}
