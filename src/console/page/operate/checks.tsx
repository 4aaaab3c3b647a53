import { useState } from 'preact/hooks';
import type { AgentEntry } from '../../api/types.ts';
import { save } from '../content/files.ts';
import type { Viewer } from '../server.ts';
import { Button, FileButton } from '../ui/buttons.tsx';
import { useModel } from '../ui/model.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { CheckRun } from './check-run.ts';
import { ReportView } from './report.tsx';

const runs = new WeakMap<AgentEntry, CheckRun>();

export function Checks({ server, session, entry }: Viewer & { entry: AgentEntry }) {
  const run = runs.get(entry) ?? new CheckRun();
  runs.set(entry, run);
  useModel(run);
  const [sends, setSends] = useState(false);
  const { report, running, error } = run;

  return (
    <div class="page stack">
      <header class="row">
        <h2 class="clip">Check {entry.name}</h2>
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
        {report && <Button onClick={() => save('report.json', JSON.stringify(report, null, 2))}>Save</Button>}
      </header>
      <ErrorNotice error={error} />
      {running && <progress aria-label="Checking" />}
      {report ? (
        <ReportView report={report} />
      ) : (
        <div class="panel">
          <Empty title={running ? 'Checking' : 'Does the card tell the truth?'}>
            {session.may.check
              ? 'The checker calls the agent as you, on every interface of its card. '
              : 'Only an operator can run the checker here. '}
            You can also open a report from <code>tasuki check -o json</code>.
          </Empty>
        </div>
      )}
    </div>
  );
}
