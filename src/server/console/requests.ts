import * as z from 'zod';
import { invalidParams } from '../../protocol/errors.ts';
import { hasScopes, requireScopes } from '../../protocol/scopes.ts';
import type { Caller } from '../../protocol/service.ts';
import { violationsOf } from '../../protocol/violations.ts';
import { OPERATOR_SCOPE } from '../access/authorization.ts';
import type { Exchange } from '../http/exchange.ts';
import { readJsonBody } from '../http/json-body.ts';
import { callerOf } from '../http/requests.ts';
import type { ServerServices } from '../services/services.ts';

export const text = z.string().min(1);

export function isOperator(caller: Caller): boolean {
  return hasScopes(caller, [OPERATOR_SCOPE]);
}

export async function requireOperator(services: ServerServices, http: Exchange): Promise<void> {
  requireScopes(await callerOf(services, http), [OPERATOR_SCOPE]);
}

/** From the body of a POST, or else from the query. Only JSON is taken, which no form on another site can send. */
export async function readParams<Output>(
  services: ServerServices,
  http: Exchange,
  schema: z.ZodType<Output>,
): Promise<Output> {
  const result = schema.safeParse(
    http.method === 'POST'
      ? await readJsonBody(http, services.settings.limits)
      : Object.fromEntries(new URLSearchParams(http.query)),
  );
  if (result.success) return result.data;
  throw invalidParams(...violationsOf(result.error));
}
