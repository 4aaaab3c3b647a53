import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import * as client from '../client/index.ts';
import * as tasuki from '../index.ts';
import { messageOf } from '../protocol/errors.ts';
import { isRecord } from '../protocol/json.ts';
import type { AgentDefinition } from '../runtime/agent-types.ts';
import { defineAgent } from '../runtime/define-agent.ts';
import { UsageError } from './exit.ts';

/** The line of the stack that is in the user's own file, if there is one. */
function placeIn(path: string, error: unknown): string {
  const frames = error instanceof Error ? (error.stack ?? '').split('\n') : [];
  const frame = frames.find((line) => /^\s+at /.test(line) && line.includes(path));
  return frame ? `\n${frame}` : '';
}

/** The default export of a file. Its imports of `tasuki` get this copy, so it runs from any folder. */
export async function loadAgent(file: string): Promise<AgentDefinition> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new UsageError(`There is no file ${file}`);
  const loader = createJiti(import.meta.url, {
    virtualModules: { tasuki, 'tasuki/client': client },
    interopDefault: false,
    fsCache: false,
  });
  try {
    const exports = await loader.import<Record<string, unknown>>(path);
    const definition = exports.default ?? ('name' in exports ? exports : undefined);
    if (!isRecord(definition)) throw new Error('its default export must be the result of defineAgent');
    return defineAgent(definition as unknown as AgentDefinition);
  } catch (cause) {
    throw new UsageError(`Cannot load ${file}: ${messageOf(cause)}${placeIn(path, cause)}`, { cause });
  }
}
