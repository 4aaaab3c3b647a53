/** Each framework behind one interface: `build` makes a `run` from plain tools, as that framework's users would write it. */
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../support/folders.ts';

export const HAS_NODE_22 = Number.parseInt(process.versions.node, 10) >= 22;

const stack = (name) => join(import.meta.dirname, 'stacks', `${name}.js`);

/** Version 7 is installed under another name, so it gets a copy of the built adapter that imports that name. */
function withVersion7() {
  const folder = mkdtempSync(join(tmpdir(), 'tasuki-ai-7-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const built = join(ROOT, 'dist/adapters/ai');
  const copy = (from, name) => {
    const code = readFileSync(from, 'utf8')
      .replaceAll("from 'ai'", `from '${ROOT}/node_modules/ai-7/dist/index.js'`)
      .replaceAll("'@ai-sdk/openai-compatible'", `'${ROOT}/node_modules/openai-compatible-3/dist/index.js'`)
      .replaceAll("'tasuki/ai'", "'./index.js'")
      .replace(/from (['"])\.\.\//g, `from $1${built}/../`);
    writeFileSync(join(folder, name), code);
  };
  for (const name of readdirSync(built)) if (name.endsWith('.js')) copy(join(built, name), name);
  copy(stack('ai'), 'stack.js');
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return join(folder, 'stack.js');
}

export const STACKS = [
  { name: 'AI SDK 6', file: stack('ai') },
  { name: 'AI SDK 7, which needs Node 22', file: HAS_NODE_22 ? withVersion7() : undefined },
  { name: "LangChain's createAgent", file: stack('langchain') },
  { name: 'LangGraph', file: stack('langgraph') },
  { name: 'OpenAI Agents', file: stack('openai-agents') },
];
