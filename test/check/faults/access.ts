import { closedUrl, TOKENS } from '../../support/servers.ts';
import { asAlice, changing, IMPATIENT, NOT_FOUND, set, wrongCode } from './spoilers.ts';

const sharing = (name) => changing(name, (_params, call) => asAlice(call));

export const ACCESS_FAULTS = {
  // One unguarded method is enough.
  'auth-enforced': sharing('ListTasks'),
  'extended-card-needs-auth': sharing('GetExtendedAgentCard'),
  'missing-version-means-old': { request: ({ headers }) => set(headers, { 'a2a-version': '1.0' }) },
  'interfaces-answer': async () => {
    const url = await closedUrl();
    return { card: ({ supportedInterfaces: listed }) => listed.push({ ...listed[0], url }) };
  },
  'cancel-finished-task': wrongCode('CancelTask', -32002),
  'push-delivered': {
    options: { ...IMPATIENT.options, webhook: { host: '127.0.0.1', port: 0 } },
    push: () => [],
  },
  'tasks-survive-restart': () => {
    let hasRestarted = false;
    const restart = async () => {
      hasRestarted = true;
    };
    return {
      options: { restart },
      request: ({ name }) => (hasRestarted && name === 'GetTask' ? NOT_FOUND : undefined),
    };
  },

  'auth-verifies-credentials': { request: (call) => call.headers.authorization && asAlice(call) },
  'auth-declared': {
    card: (card) => set(card, { securitySchemes: undefined, securityRequirements: undefined }),
  },
  'auth-challenge': { reply: (_call, { headers }) => delete headers['www-authenticate'] },

  'isolation-get': sharing('GetTask'),
  'isolation-list': sharing('ListTasks'),
  'isolation-subscribe': sharing('SubscribeToTask'),
  'isolation-webhooks': sharing('ListTaskPushNotificationConfigs'),
  'isolation-send': changing(
    'SendMessage',
    (_params, call) => call.headers.authorization?.endsWith(TOKENS.bob) && asAlice(call),
  ),
  'isolation-cancel': sharing('CancelTask'),
};
