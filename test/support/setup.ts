import fc from 'fast-check';
import { beforeEach } from 'vitest';
import { cardCache } from '../../src/client/card-cache.ts';

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20261225) });

// A server may get the port of an earlier test's server, and must not be taken for it.
beforeEach(() => cardCache.clear());
