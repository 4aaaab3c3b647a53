import * as z from 'zod';
import { configFileSchema } from './options.ts';

const REFERENCE = { type: 'string', pattern: '\\$\\{\\w+' } as const;

/** The JSON Schema of the configuration file. Any single value may be a `${NAME}` reference. */
export function configJsonSchema(): object {
  const schema = z.toJSONSchema(configFileSchema, { io: 'input', target: 'draft-7' });
  return JSON.parse(JSON.stringify({ ...schema, title: 'Tasuki configuration' }), (_key, node) => {
    const isNarrow =
      ['integer', 'boolean'].includes(node?.type) || (node?.type === 'string' && (node.enum || node.format));
    if (!isNarrow) return node;
    const { description, default: fallback, ...value } = node;
    return { description, default: fallback, anyOf: [value, REFERENCE] };
  });
}
