import * as z from 'zod';
import { invalidField, quote } from '../../protocol/errors.ts';
import type { RunChecker } from '../checker.ts';
import { type ConsoleContext, text } from './context.ts';
import { signInMethods } from './session.ts';

const checkSchema = z.strictObject({ agent: text, tenant: text.optional(), readOnly: z.boolean() });

/** The checker uses the credentials of the request that started it. */
function credentialsOf(context: ConsoleContext) {
  const { request } = context;
  const [, scheme, secret = ''] = /^(bearer|basic) +(.+)$/i.exec(request.header('authorization') ?? '') ?? [];
  if (scheme?.toLowerCase() === 'bearer') return { bearer: secret };
  if (scheme) {
    const [username = '', ...password] = Buffer.from(secret, 'base64').toString().split(':');
    return { basic: { username, password: password.join(':') } };
  }
  const keys = signInMethods(context).map(
    (method) => 'header' in method && request.header(method.header.toLowerCase()),
  );
  return { apiKey: keys.find(Boolean) || undefined };
}

export async function runCheck(context: ConsoleContext, runChecker: RunChecker) {
  const caller = await context.authenticate('check');
  const { agent: id, tenant, readOnly } = await context.params(checkSchema);
  const agent = context.agents.find((served) => served.id === id);
  if (!agent) throw invalidField('agent', `there is no agent ${quote(id)}`);
  context.authorizer.requireAgentScopes({ caller, tenant }, agent);
  const url = `${context.trustedUrl()}${agent.path}${tenant ? `/tenants/${tenant}` : ''}`;
  return runChecker(url, { connect: credentialsOf(context), readOnly, signal: context.request.signal });
}
