import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';

/** The names that any example may use without declaring them. */
const COMMON = `
import { createServer } from 'node:http';
import * as z from 'zod';
import { A2AError, createHandler, dataOf, defineAgent, defineSkill, serve, textOf } from 'DIST/index.js';
import type { AgentDefinition, AgentServer, CustomVerifier, TaskHandle } from 'DIST/index.js';
import { type AgentClient, connect, createPushReceiver, followText } from 'DIST/client/index.js';
import { testAgent } from 'DIST/testing/index.js';
declare const task: TaskHandle, client: AgentClient, server: AgentServer, definition: AgentDefinition;
declare const name: string, description: string, version: string, url: string, taskId: string, order: string;
declare const tokens: AsyncIterable<string>, sessions: Map<string | undefined, { id: string }>;
declare const payments: Record<'invoice' | 'refund', (...args: unknown[]) => Promise<{ id: string }>>;`;

/** The further names for the examples in one folder. */
const BY_FOLDER = {
  client: 'declare const agent: AgentClient;',
  'adapters/executor': `
    import { fromExecutor } from 'DIST/adapters/executor/index.js';
    declare const executor: import('@a2a-js/sdk/server').AgentExecutor;`,
  'adapters/frameworks': `import { currentTask, idempotencyKey } from 'DIST/adapters/ai/index.js';`,
  'adapters/ai': `
    import { type Tool, type ToolSet, wrapLanguageModel } from 'ai';
    import { agentTools, durableCalls, runModel } from 'DIST/adapters/ai/index.js';
    declare const model: ReturnType<typeof wrapLanguageModel>, tools: ToolSet, refund: Tool;`,
  'adapters/langgraph': `
    import { createAgent } from 'langchain';
    import { agentTools, currentTask, runGraph } from 'DIST/adapters/langgraph/index.js';
    declare const model: string, graph: ReturnType<typeof createAgent>;`,
  'adapters/openai-agents': `
    import { Agent } from '@openai/agents';
    import { agentTools, runAgent } from 'DIST/adapters/openai-agents/index.js';
    declare const agent: Agent;`,
};

function examplesIn(file) {
  const source = readFileSync(join(ROOT, 'src', file), 'utf8');
  return [...source.matchAll(/\* @example\n([\s\S]*?)\*\//g)].map(([, code]) => code.replace(/^ *\*/gm, ''));
}

test('every @example in a doc comment type-checks', { timeout: 90_000 }, async () => {
  const modules = readdirSync(join(ROOT, 'src'), { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) =>
      examplesIn(file).map((code, index) => {
        const names = Object.entries(BY_FOLDER).find(([folder]) => file.startsWith(`${folder}/`))?.[1] ?? '';
        const prelude = (COMMON + names).replaceAll('DIST', join(ROOT, 'dist'));
        return [`${file.replaceAll('/', '-')}-${index}.ts`, `${prelude}\n{\n${code}}`];
      }),
    );
  expect(modules.length).toBeGreaterThan(30);

  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    types: ['node'],
    noEmit: true,
    skipLibCheck: true,
  };
  const cwd = tempFolder({
    ...Object.fromEntries(modules),
    'package.json': '{"type":"module"}',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
  });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  expect(await launch(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }).ended).toMatchObject({
    stdout: '',
    code: 0,
  });
});
