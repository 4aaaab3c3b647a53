import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
    globalSetup: ['test/support/build.ts', 'test/support/start-postgres.ts'],
    setupFiles: 'test/support/setup.ts',
    onConsoleLog: (text) => !text.includes('oidc-provider WARNING'),
    testTimeout: 30_000,
    expect: { requireAssertions: true, poll: { timeout: 10_000, interval: 10 } },
  },
});
