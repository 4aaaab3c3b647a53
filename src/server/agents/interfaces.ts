import type { HttpBinding } from '../../bindings/http-binding.ts';
import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import { restBinding } from '../../bindings/rest/server.ts';
import type { AgentInterface } from '../../protocol/card-types.ts';
import { PROTOCOLS } from '../../protocol/versions.ts';

export const HTTP_BINDINGS: HttpBinding[] = [jsonRpcBinding, restBinding];

interface AgentAddress {
  serverUrl: string;
  /** `host:port`, if gRPC can be reached. */
  grpcAddress: string | undefined;
  path: string;
  tenant: string | undefined;
}

/** gRPC has no path to tell agents apart by, so the tenant field carries it: `agents/desk` or `agents/desk/north`. */
function grpcTenant({ path, tenant }: AgentAddress): string | undefined {
  return [path.slice(1), tenant].filter(Boolean).join('/') || undefined;
}

export function splitGrpcTenant(given: string | undefined): Pick<AgentAddress, 'path' | 'tenant'> {
  const [, path, tenant] = /^(agents\/[^/]+)(?:\/(.+))?$/s.exec(given ?? '') ?? [];
  return path ? { path: `/${path}`, tenant } : { path: '', tenant: given };
}

/** The interfaces for the card, in order of preference. A version with no tenant field is left out where one is needed. */
export function interfacesAt(agent: AgentAddress, versions: readonly string[]): AgentInterface[] {
  const { serverUrl, grpcAddress, path, tenant } = agent;
  const addresses = HTTP_BINDINGS.map((binding) => ({
    url: serverUrl + path + binding.path,
    protocolBinding: binding.name,
    tenant,
  }));
  if (grpcAddress) addresses.push({ url: grpcAddress, protocolBinding: 'GRPC', tenant: grpcTenant(agent) });
  return PROTOCOLS.filter(({ version }) => versions.includes(version)).flatMap(({ version, hasTenants }) =>
    addresses
      .filter((address) => hasTenants || address.tenant === undefined)
      .map((address) => ({ ...address, protocolVersion: version })),
  );
}
