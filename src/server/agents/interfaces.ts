import type { HttpBinding } from '../../bindings/http-binding.ts';
import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import { restBinding } from '../../bindings/rest/server.ts';
import type { AgentInterface } from '../../protocol/card-types.ts';
import { PROTOCOLS } from '../../protocol/versions.ts';

export const HTTP_BINDINGS: HttpBinding[] = [jsonRpcBinding, restBinding];

/** Where a card's reader finds one agent. */
export interface Place {
  serverUrl: string;
  /** `host:port`, if gRPC can be reached. */
  grpcAddress: string | undefined;
  path: string;
  tenant: string | undefined;
}

/** gRPC has no path to tell agents apart by, so the tenant field carries it: `agents/desk` or `agents/desk/north`. */
function grpcTenant({ path, tenant }: Place): string | undefined {
  return [path.slice(1), tenant].filter(Boolean).join('/') || undefined;
}

export function splitGrpcTenant(given: string | undefined): Pick<Place, 'path' | 'tenant'> {
  const [, path, tenant] = /^(agents\/[^/]+)(?:\/(.+))?$/s.exec(given ?? '') ?? [];
  return path ? { path: `/${path}`, tenant } : { path: '', tenant: given };
}

/** What is listening, best first. A version with no tenant field is left out where one is needed. */
export function interfacesAt(place: Place, versions: readonly string[]): AgentInterface[] {
  const { serverUrl, grpcAddress, path, tenant } = place;
  const addresses = HTTP_BINDINGS.map((binding) => ({
    url: serverUrl + path + binding.path,
    protocolBinding: binding.name,
    tenant,
  }));
  if (grpcAddress) addresses.push({ url: grpcAddress, protocolBinding: 'GRPC', tenant: grpcTenant(place) });
  return PROTOCOLS.filter(({ version }) => versions.includes(version)).flatMap(({ version, hasTenants }) =>
    addresses
      .filter((address) => hasTenants || address.tenant === undefined)
      .map((address) => ({ ...address, protocolVersion: version })),
  );
}
