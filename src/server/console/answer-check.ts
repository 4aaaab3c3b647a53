import type { TLSSocket } from 'node:tls';
import * as z from 'zod';
import type { RunChecker } from '../../console/checker.ts';
import { A2AError, invalidParams, quote } from '../../protocol/errors.ts';
import { requireScopes } from '../../protocol/scopes.ts';
import { OPERATOR_SCOPE } from '../access/authorization.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { originOf } from '../http/origins.ts';
import { callerOf, jsonReply, type Site } from '../http/requests.ts';
import type { ServerServices } from '../services/services.ts';
import { mayCheck, signInMethods } from './answer-session.ts';
import { readParams, text } from './requests.ts';

const checkSchema = z.strictObject({ agent: text, tenant: text.optional(), readOnly: z.boolean() });

/** From the configuration or the socket. A request's Host could aim the checker at any other machine. */
function ownAddress({ services, basePath }: Site, { socket }: Exchange): string {
  if (services.settings.publicUrl) return services.settings.publicUrl;
  if (!socket?.localAddress || !socket.localPort)
    throw new A2AError('UNSUPPORTED_OPERATION', 'The server does not know its own address. Set publicUrl');
  const host = socket.localAddress.replace(/^::ffff:(?=\d+\.)/, '');
  return originOf(host, socket.localPort, (socket as TLSSocket).encrypted ? 'https:' : 'http:') + basePath;
}

/** The checker calls as whoever asked for it. */
function credentialsOf(services: ServerServices, http: Exchange) {
  const [, scheme, secret = ''] = /^(bearer|basic) +(.+)$/i.exec(http.header('authorization') ?? '') ?? [];
  if (scheme?.toLowerCase() === 'bearer') return { bearer: secret };
  if (scheme) {
    const [username = '', ...password] = Buffer.from(secret, 'base64').toString().split(':');
    return { basic: { username, password: password.join(':') } };
  }
  const keys = signInMethods(services).map(
    (method) => 'header' in method && http.header(method.header.toLowerCase()),
  );
  return { apiKey: keys.find(Boolean) || undefined };
}

export async function answerCheck(site: Site, http: Exchange, runChecker: RunChecker): Promise<HttpReply> {
  const { services } = site;
  const caller = await callerOf(services, http);
  if (!mayCheck(services, caller)) requireScopes(caller, [OPERATOR_SCOPE]);
  const { agent, tenant, readOnly } = await readParams(services, http, checkSchema);
  const endpoint = [...services.endpoints.values()].find(({ id }) => id === agent);
  if (!endpoint) throw invalidParams({ field: 'agent', description: `there is no agent ${quote(agent)}` });
  requireScopes(caller, endpoint.scopesFor(tenant));
  const url = `${ownAddress(site, http)}${endpoint.path}${tenant ? `/tenants/${tenant}` : ''}`;
  return jsonReply(
    await runChecker(url, { connect: credentialsOf(services, http), readOnly, signal: http.signal }),
  );
}
