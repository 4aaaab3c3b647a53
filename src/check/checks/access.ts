import { type Check, OVER_HTTP, onEach } from '../check.ts';
import { fail, pass, skip } from '../finding.ts';
import { anonymousProbe, unknownTask } from '../scenarios/probe.ts';
import { isRefusal } from '../wire/answer.ts';
import { expectRefusal, requiresCredentials } from './refusal.ts';

export const ACCESS: Check[] = [
  {
    id: 'auth-verifies-credentials',
    title: 'Made-up credentials are refused',
    section: '7.4',
    fix: 'Verify the credential. That a header is present proves nothing.',
    run: onEach(async (link, { card, callers }) => {
      if (!requiresCredentials(card)) return skip('The card requires no credentials');
      const answer = await link.call('GetTask', unknownTask(), { as: callers.forged });
      return expectRefusal(link, answer, 'with made-up credentials');
    }),
  },
  {
    id: 'auth-declared',
    title: 'Authentication that is enforced is on the card',
    section: '7.3',
    fix: 'Declare the scheme in securitySchemes, and require it in securityRequirements.',
    run: onEach(async (link, { card }) => {
      const answer = await anonymousProbe(link);
      if (!isRefusal(answer)) return skip('The agent asks for no credentials');
      return Object.keys(card.securitySchemes ?? {}).length > 0
        ? pass('The card has a scheme', answer)
        : fail('The agent wants credentials, and the card does not say which', answer);
    }),
  },
  {
    id: 'auth-challenge',
    title: 'A refusal says how to authenticate',
    section: '7.4',
    fix: 'Answer HTTP 401 with a WWW-Authenticate header.',
    advisory: true,
    run: onEach(async (link) => {
      const answer = await anonymousProbe(link);
      if (!isRefusal(answer)) return skip('The agent asks for no credentials');
      if (answer.http?.status !== 401)
        return fail(`The refusal has HTTP ${answer.http?.status}, not 401`, answer);
      return answer.http.headers.get('www-authenticate')
        ? pass('It has a challenge', answer)
        : fail('The 401 has no WWW-Authenticate header', answer);
    }, OVER_HTTP),
  },
];
