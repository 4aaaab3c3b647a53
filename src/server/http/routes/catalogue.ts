import { CARD_PATH } from '../../../protocol/read-card.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { jsonReply } from '../replies.ts';
import { authenticate } from '../requests.ts';

/** The agents that the caller may use, each with the skills and tenants that it may use. */
export async function getCatalogue(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await authenticate(services, http);
  const server = http.serverUrl;
  const agents = [...services.endpoints.values()].flatMap((endpoint) => {
    const mayUse = (tenant?: string) => services.access.authorizer.mayUse({ caller, tenant }, endpoint);
    if (!mayUse()) return [];
    const { name, description, skills } = endpoint.card({ serverUrl: server, caller });
    const url = server + endpoint.path;
    return {
      id: endpoint.id,
      name,
      description,
      url,
      cardUrl: url + CARD_PATH,
      skills,
      tenants: Object.keys(services.settings.tenants)
        .filter(mayUse)
        .map((tenant) => ({ tenant, url: `${url}/tenants/${tenant}` })),
    };
  });
  return jsonReply({ agents });
}
