import fc from 'fast-check';
import { beforeEach } from 'vitest';
import { cardCache } from '../../src/client/card-cache.ts';

// No framework may report to its maker, here or in a process that a test starts.
Object.assign(process.env, {
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  MASTRA_TELEMETRY_DISABLED: '1',
});

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20261225) });

// A server may get the port of an earlier test's server, and must not be taken for it.
beforeEach(() => cardCache.clear());
