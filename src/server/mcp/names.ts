import { toolNames } from '../../mcp/tool-names.ts';
import type { Endpoint } from '../agents/endpoint.ts';

/** Tools are named from the configuration, so that every caller and replica has the same names. */
export const toolNamesOf = (endpoints: Endpoint[]) =>
  toolNames(endpoints.map(({ id, name }) => ({ key: id, name })));

/** What a handle calls the agent. */
export const agentKeyOf = ({ id }: Endpoint) => id.replaceAll('%', '%25').replaceAll('#', '%23');
