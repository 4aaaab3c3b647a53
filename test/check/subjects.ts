import { runChecks } from '../../src/check/run-checks.ts';
import { scriptedAgent } from '../interop/scripted-agent.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK } from '../support/webhooks.ts';

/** All that lets a check run. */
export const EVERYTHING = {
  connect: { bearer: TOKENS.alice },
  secondCaller: { bearer: TOKENS.bob },
  longPrompt: 'hang',
  askPrompt: 'ask',
};

export function goodServer(members, options) {
  const skills = [{ id: 'script', name: 'Script', description: 'Follows it.', tags: ['test'] }];
  return start(
    { ...scriptedAgent, inputModes: ['text/plain'], skills, ...members },
    { ...ALLOW_LOOPBACK, ...options },
  );
}

export async function resultsOf(url, options) {
  const { checks } = await runChecks(url, { ...EVERYTHING, ...options });
  return Object.fromEntries(checks.map((check) => [check.id, check]));
}

export function idsWith(results, ...verdicts) {
  return Object.values(results).flatMap(({ id, verdict }) => (verdicts.includes(verdict) ? id : []));
}
