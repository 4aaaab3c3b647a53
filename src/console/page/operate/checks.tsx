import { useRef, useState } from 'preact/hooks';
import type { AgentEntry } from '../../api/types.ts';
import { save } from '../content/files.ts';
import type { Viewer } from '../server.ts';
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
  const picker = useRef<HTMLInputElement>(null);
  const { report, running, error } = run;

  return (
    <div class="page">
      <header class="row">
        <h2 class="clip">Check {entry.name}</h2>
        <span class="grow" />
        {session.may.check && (
          <>
            <label class="check">
              <input type="checkbox" checked={sends} onChange={() => setSends(!sends)} />
              Send messages too, which makes the agent work
            </label>
            <button
              type="button"
              class="primary"
              onClick={() => (running ? running.abort() : run.start(server, entry, !sends))}
            >
              {running ? 'Stop' : 'Run checks'}
            </button>
          </>
        )}
        <input
          ref={picker}
          type="file"
          accept=".json,application/json"
          hidden
          onChange={({ currentTarget }) => {
            for (const file of currentTarget.files ?? []) void run.open(file);
            currentTarget.value = '';
          }}
        />
        <button type="button" disabled={running !== undefined} onClick={() => picker.current?.click()}>
          Open a report
        </button>
        {report && (
          <button type="button" onClick={() => save('report.json', JSON.stringify(report, null, 2))}>
            Save
          </button>
        )}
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
