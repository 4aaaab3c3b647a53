import { useState } from 'preact/hooks';
import { Json } from '../content/json.tsx';
import { Badge } from '../ui/badge.tsx';
import { Choices } from '../ui/choices.tsx';
import { Disclosure } from '../ui/disclosure.tsx';
import { timeOf } from '../ui/format.ts';
import { type Report, VERDICTS } from './check-run.ts';

const TONES = { pass: 'good', fail: 'bad', warn: 'wait', skip: 'plain' } as const;

function Evidence({ name, value }: { name: string; value: unknown }) {
  return (
    <div>
      <h4>{name}</h4>
      {typeof value === 'string' ? <pre>{value}</pre> : <Json value={value} />}
    </div>
  );
}

function Check({ check }: { check: Report['checks'][number] }) {
  const { id, title, verdict, section, detail, fix, evidence } = check;
  const summary = (
    <>
      <Badge tone={TONES[verdict]}>{verdict}</Badge>
      <span class="grow">
        {title ?? id}
        {verdict !== 'pass' && <small class="verbatim">{detail}</small>}
      </span>
      <code class="muted">{id}</code>
    </>
  );
  return (
    <Disclosure summary={summary}>
      {() => (
        <div class="finding stack">
          {verdict === 'pass' && detail && <p class="verbatim">{detail}</p>}
          {(verdict === 'fail' || verdict === 'warn') && fix && (
            <p>
              <b>Fix:</b> {fix}
            </p>
          )}
          {section && <p class="muted">Specification, section {section}</p>}
          {evidence?.map(({ request, response }, index) => (
            <div key={index} class="evidence">
              <Evidence name="Request" value={request} />
              <Evidence name="Response" value={response} />
            </div>
          ))}
        </div>
      )}
    </Disclosure>
  );
}

export function ReportView({ report, fileName }: { report: Report; fileName: string | undefined }) {
  const { agent, url, checks, leftRunning = [] } = report;
  const checkedAt = timeOf(report.checkedAt);
  const date =
    checkedAt && new Date(checkedAt).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' });
  const [verdict, setVerdict] = useState<string>();
  const having = (wanted: string | undefined) =>
    checks.filter((check) => !wanted || check.verdict === wanted);
  const choices = [undefined, ...VERDICTS].map((value) => ({
    value,
    text: value ?? 'all',
    count: having(value).length,
  }));
  return (
    <section class="panel report" aria-label="Report">
      <header class="bar row">
        <div class="about">
          <h3>{agent ?? 'An agent that the report does not name'}</h3>
          <small>
            {[url, date ? `Checked ${date}` : 'The report has no date', fileName && `Opened from ${fileName}`]
              .filter(Boolean)
              .join(' · ')}
          </small>
        </div>
        <Choices label="Verdict" choices={choices} chosen={verdict} onChoose={setVerdict} />
      </header>
      {leftRunning.length > 0 && (
        <p class="remark">The checker could not cancel these tasks: {leftRunning.join(', ')}</p>
      )}
      <ul class="bare-list">
        {having(verdict).map((check) => (
          <li key={check.id}>
            <Check check={check} />
          </li>
        ))}
      </ul>
    </section>
  );
}
