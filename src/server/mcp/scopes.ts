import { skillToolName } from '../../mcp/tool-names.ts';
import type { Message } from '../../protocol/types.ts';
import { isRecord, scalarText } from '../../support/json.ts';
import { allSkills } from '../access/rule-inputs.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { agentKeyOf, toolNamesOf } from './names.ts';
import { type McpRequest, paramsOf } from './request.ts';

/** The agent that a tool call is for, and the fields of its message that choose a skill. */
function targetOf(endpoints: Endpoint[], body: unknown): [Endpoint, Partial<Message>?] | undefined {
  if (!isRecord(body) || body.method !== 'tools/call') return undefined;
  const { name, arguments: given } = paramsOf(body);
  const { skill, handle } = isRecord(given) ? given : ({} as Record<string, unknown>);
  const [, key, taskId] = /^([^#]+)#(.+)$/s.exec(scalarText(handle)) ?? [];
  const tools = toolNamesOf(endpoints);
  for (const [index, endpoint] of endpoints.entries()) {
    const tool = tools[index] as string;
    const typed = allSkills(endpoint.profile).find(({ id }) => skillToolName(tool, id) === name);
    const skillId = typed?.id ?? scalarText(skill);
    if (typed || name === tool) return [endpoint, skillId ? { metadata: { skillId } } : undefined];
  }
  const endpoint = endpoints.find((one) => agentKeyOf(one) === key);
  return endpoint && [endpoint, name === 'answer_task' ? { taskId } : undefined];
}

/**
 * Throws if the request needs a scope that its token lacks. A host asks its user for more scopes only after an HTTP 403,
 * which cannot be sent once the tool runs. The call itself is still authorized like any other.
 */
export async function requireScopesAhead(request: McpRequest): Promise<void> {
  const { authorizer } = request.services.access;
  const endpoints = [...request.services.endpoints.values()];
  const [endpoint, fields] = targetOf(endpoints, request.body) ?? [];
  const usable = endpoints.find((one) => authorizer.hasAgentScopes(request, one));
  authorizer.requireAgentScopes(request, endpoint ?? usable ?? (endpoints[0] as Endpoint));
  if (endpoint && fields)
    await authorizer.requireSkillScopes(request, endpoint, {
      messageId: '',
      role: 'ROLE_USER',
      parts: [],
      ...fields,
    });
}
