import type { HttpBinding } from '../bindings/http-binding.ts';
import { jsonRpcBinding } from '../bindings/jsonrpc/server.ts';
import { restBinding } from '../bindings/rest/server.ts';
import type { AgentInterface } from '../protocol/card-types.ts';
import { CURRENT_VERSION, VERSIONS } from '../protocol/version.ts';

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

/** What is listening, best first. 0.3 has no tenant field, so it is left out where one is needed. */
export function interfacesAt(place: Place, versions: readonly string[]): AgentInterface[] {
  const { serverUrl, grpcAddress, path, tenant } = place;
  const addresses = HTTP_BINDINGS.map((binding) => ({
    url: serverUrl + path + binding.path,
    protocolBinding: binding.name,
    tenant,
  }));
  if (grpcAddress) addresses.push({ url: grpcAddress, protocolBinding: 'GRPC', tenant: grpcTenant(place) });
  return VERSIONS.filter((version) => versions.includes(version)).flatMap((protocolVersion) =>
    addresses
      .filter((address) => protocolVersion === CURRENT_VERSION || address.tenant === undefined)
      .map((address) => ({ ...address, protocolVersion })),
  );
}
