import { kindsGiven } from '../client/requirements.ts';
import { A2AError, messageOf } from '../protocol/errors.ts';
import { describeUrl, requireHttpUrl } from '../support/urls.ts';
import { chooseChecks } from './catalogue.ts';
import type { Check } from './check.ts';
import { cancelOwnTasks } from './clean-up.ts';
import { type Finding, orSkip, skip } from './finding.ts';
import { type CheckOptions, type CheckSettings, settingsOf } from './options.ts';
import type { Report } from './report.ts';
import { resultOf } from './result.ts';
import { probe } from './scenarios/probe.ts';
import { Secrets } from './secrets.ts';
import { openSubject, type Subject } from './subject.ts';

/** A wrong token would otherwise give a report of nothing but skips. */
async function refuseWrongCredentials({ links, callers, settings }: Subject): Promise<void> {
  if (kindsGiven(settings.connect).length === 0) return;
  const shown = links.filter(({ url }) => callers.first.credentials.trusts(url));
  const answers = await Promise.all(shown.map((link) => orSkip(() => probe(link))));
  if (
    answers.length > 0 &&
    answers.every((one) => 'error' in one && one.error?.meaning === 'UNAUTHENTICATED')
  )
    throw new A2AError('UNAUTHENTICATED', 'The agent refuses the credentials on every interface');
}

/** An exception in one check must not lose the whole report. */
function run(check: Check, subject: Subject): Promise<Finding | Finding[]> {
  return orSkip(() => check.run(subject)).catch((error) => skip(`The check broke off: ${messageOf(error)}`));
}

async function findingsOf(subject: Subject, checks: Check[]) {
  const { budgetMs, signal, onProgress } = subject.settings;
  const deadline = Date.now() + budgetMs;
  const findings = new Map<Check, Finding[]>();
  let leftRunning: string[];
  try {
    await refuseWrongCredentials(subject);
    for (const check of checks.toSorted((a, b) => (a.phase ?? 0) - (b.phase ?? 0))) {
      signal?.throwIfAborted();
      onProgress?.({ id: check.id, done: findings.size, total: checks.length });
      const isLate = Date.now() >= deadline;
      const found = isLate ? skip(`The run's ${budgetMs / 1000} s were used up`) : run(check, subject);
      findings.set(check, [await found].flat());
    }
    signal?.throwIfAborted();
  } finally {
    leftRunning = await cancelOwnTasks(subject).finally(() => subject.receiver.close());
  }
  return { findings, leftRunning };
}

async function report(url: URL, checks: Check[], settings: CheckSettings, secrets: Secrets): Promise<Report> {
  const checkedAt = new Date().toISOString();
  const subject = await openSubject(url, settings, secrets);
  const { findings, leftRunning } = await findingsOf(subject, checks);
  const name = subject.served.document?.name;
  return {
    url: secrets.redact(describeUrl(url)),
    ...(typeof name === 'string' && { agent: secrets.redact(name).slice(0, 200) }),
    checkedAt,
    checks: checks.map((check) => resultOf(check, findings.get(check) ?? [], secrets)),
    ...(leftRunning.length > 0 && { leftRunning: leftRunning.map((id) => secrets.redact(id)) }),
  };
}

/** Checks the agent at `url`. Rejects with an `A2AError` if it serves no card, or refuses the given credentials. */
export async function runChecks(url: string, options: CheckOptions): Promise<Report> {
  const [given, checks, settings] = [requireHttpUrl(url), chooseChecks(options.only), settingsOf(options)];
  const secrets = new Secrets();
  secrets.addFromQuery(given);
  try {
    return await report(given, checks, settings, secrets);
  } catch (error) {
    settings.signal?.throwIfAborted();
    if (error instanceof A2AError) error.message = secrets.redact(error.message);
    throw error;
  }
}
