import type * as z from 'zod';
import type { Caller } from '../../protocol/service.ts';
import { parseParams } from '../../protocol/violations.ts';
import type { ServerServices } from '../services/services.ts';
import type { Exchange } from './exchange.ts';
import { readJsonBody } from './json-body.ts';
import { checkOrigin } from './origins.ts';

/** For routes outside the bindings. */
export function authenticate(services: ServerServices, http: Exchange): Promise<Caller> {
  checkOrigin(services, http);
  return services.authenticate(http);
}

/** Reads the body of a POST, or else the query. The body must be JSON, which no form on another site can send. */
export async function readParams<Output>(
  services: ServerServices,
  http: Exchange,
  schema: z.ZodType<Output>,
): Promise<Output> {
  if (http.method === 'POST') return parseParams(schema, await readJsonBody(http, services.settings.limits));
  return parseParams(schema, Object.fromEntries(new URLSearchParams(http.query)));
}
