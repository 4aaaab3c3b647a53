import { A2AError, ERROR_INFO } from './errors.ts';
import type { Caller } from './service.ts';

export function hasScopes(caller: Caller, needed: readonly string[] = []): boolean {
  return needed.every((scope) => caller.scopes.includes(scope));
}

export function requireScopes(caller: Caller, needed: readonly string[] = []): void {
  if (hasScopes(caller, needed)) return;
  const missing = [...new Set(needed)].filter((scope) => !caller.scopes.includes(scope)).join(' ');
  throw new A2AError('PERMISSION_DENIED', `The caller lacks the scope: ${missing}`, {
    details: [{ '@type': ERROR_INFO, metadata: { missingScope: missing } }],
  });
}
