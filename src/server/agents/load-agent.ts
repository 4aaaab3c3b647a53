import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { defineAgent } from '../../agent/define-agent.ts';
import type { AgentDefinition } from '../../agent/types.ts';
import { messageOf } from '../../protocol/errors.ts';
import { isRecord } from '../../support/json.ts';

/** The line of the stack that is in the user's own file, if there is one. */
function stackFrameIn(path: string, error: unknown): string {
  const frames = error instanceof Error ? (error.stack ?? '').split('\n') : [];
  const frame = frames.find((line) => /^\s+at /.test(line) && line.includes(path));
  return frame ? `\n${frame}` : '';
}

/** The default export of a file. Its imports of `virtualModules` need not be installed. */
export async function loadAgent(
  file: string,
  virtualModules?: Record<string, object>,
): Promise<AgentDefinition> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`There is no file ${file}`);
  const { createJiti } = await import('jiti');
  const loader = createJiti(import.meta.url, {
    virtualModules,
    interopDefault: false,
    fsCache: false,
  });
  try {
    const exports = await loader.import<Record<string, unknown>>(path);
    const definition = exports.default ?? ('name' in exports ? exports : undefined);
    if (!isRecord(definition)) throw new Error('its default export must be the result of defineAgent');
    return defineAgent(definition as unknown as AgentDefinition);
  } catch (cause) {
    throw new Error(`Cannot load ${file}: ${messageOf(cause)}${stackFrameIn(path, cause)}`, { cause });
  }
}
