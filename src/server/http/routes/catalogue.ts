import { CARD_PATH } from '../../../protocol/read-card.ts';
import { hasScopes } from '../../../protocol/scopes.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { callerOf, jsonReply, type Site } from '../requests.ts';

/** The agents that the caller may use, each with the skills and tenants that it may use. */
export async function answerCatalogue({ services, serverUrl }: Site, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(services, http);
  const server = serverUrl(http);
  const agents = [...services.endpoints.values()].flatMap((endpoint) => {
    const mayUse = (tenant?: string) =>
      hasScopes(caller, endpoint.scopesFor(tenant)) && endpoint.skillsFor({ caller, tenant }).length > 0;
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
