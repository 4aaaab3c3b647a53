import { useState } from 'preact/hooks';
import type { AgentEntry } from '../../api/types.ts';
import { save } from '../content/files.ts';
import { Button, FileButton } from '../ui/buttons.tsx';
import { useModel } from '../ui/model.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import type { Viewer } from '../viewer.ts';
import { CheckRun } from './check-run.ts';
import { ReportView } from './report.tsx';

/** By the agent's path. */
const runs = new Map<string, CheckRun>();

export function Checks({ viewer: { server, session }, entry }: { viewer: Viewer; entry: AgentEntry }) {
  const run = runs.get(entry.path) ?? new CheckRun();
  runs.set(entry.path, run);
  useModel(run);
  const [sends, setSends] = useState(false);
  const { report, running, error } = run;

  return (
    <div class="page stack">
      <header class="row">
        <h2>Checks</h2>
        <span class="grow" />
        {session.may.check && (
          <>
            <label class="check line muted">
              <input type="checkbox" checked={sends} onChange={() => setSends(!sends)} />
              Send messages too, which makes the agent work
            </label>
            <Button
              class="primary"
              onClick={() => (running ? running.abort() : run.start(server, entry, !sends))}
            >
              {running ? 'Stop' : 'Run checks'}
            </Button>
          </>
        )}
        <FileButton
          accept=".json,application/json"
          disabled={running !== undefined}
          onFiles={(_event, files) => files?.[0] && run.open(files[0])}
        >
          Open a report
        </FileButton>
        {report && (
          <Button onClick={() => save('report.json', [JSON.stringify(report, null, 2)])}>Save</Button>
        )}
      </header>
      <ErrorNotice error={error} />
      {session.may.check && session.scheme === 'mtls' && (
        <p class="notice wait">
          The checker cannot use your client certificate, so it skips what needs credentials. To check
          everything, run <code>tasuki check</code> with <code>--tls-cert</code> and <code>--tls-key</code>.
        </p>
      )}
      {running && <progress aria-label="Checking" />}
      {report ? (
        <ReportView report={report} fileName={run.fileName} />
      ) : (
        <div class="panel">
          <Empty title={running ? 'Checking' : 'Does the card tell the truth?'}>
            {session.may.check
              ? `The checker calls ${entry.name} as you, on every interface of its card. `
              : 'Only an operator can run the checker here. '}
            You can also open a report from <code>tasuki check -o json</code>.
          </Empty>
        </div>
      )}
    </div>
  );
}
