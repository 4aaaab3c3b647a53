import type { HttpBinding } from '../../bindings/http-binding.ts';
import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import { restBinding } from '../../bindings/rest/server.ts';
import type { AgentInterface } from '../../protocol/card-types.ts';
import type { Protocol } from '../../protocol/versions.ts';

export const HTTP_BINDINGS: HttpBinding[] = [jsonRpcBinding, restBinding];

/** gRPC has no path to tell agents apart by, so the tenant field carries it: `agents/desk` or `agents/desk/north`. */
export function splitGrpcTenant(given: string | undefined): { path: string; tenant: string | undefined } {
  const [, path, tenant] = /^(agents\/[^/]+)(?:\/(.+))?$/s.exec(given ?? '') ?? [];
  return path ? { path: `/${path}`, tenant } : { path: '', tenant: given };
}

/** The interfaces for the card, in order of preference. A version with no tenant field is left out where one is needed. */
export function interfacesAt(
  server: { url: string; grpcAddress: string | undefined },
  path: string,
  tenant: string | undefined,
  protocols: Protocol[],
): AgentInterface[] {
  const addresses = HTTP_BINDINGS.map((binding) => ({
    url: server.url + path + binding.path,
    protocolBinding: binding.name,
    tenant,
  }));
  const grpcTenant = [path.slice(1), tenant].filter(Boolean).join('/') || undefined;
  if (server.grpcAddress)
    addresses.push({ url: server.grpcAddress, protocolBinding: 'GRPC', tenant: grpcTenant });
  return protocols.flatMap(({ version, hasTenants }) =>
    addresses
      .filter((address) => hasTenants || address.tenant === undefined)
      .map((address) => ({ ...address, protocolVersion: version })),
  );
}
