import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT } from '../support/folders.ts';
import { start, TOKENS } from '../support/servers.ts';

test('the client bundles for a browser with no server code, and the bundle works on web APIs alone', async () => {
  const { outputFiles, metafile } = await build({
    stdin: { contents: "export * from 'tasuki/client'", resolveDir: ROOT },
    absWorkingDir: ROOT,
    bundle: true,
    platform: 'browser',
    format: 'esm',
    metafile: true,
    write: false,
  });
  expect(
    Object.keys(metafile.inputs).filter((path) =>
      /^dist\/(server|store|runtime|auth)|undici|hono|grpc-js/.test(path),
    ),
  ).toEqual([]);

  const { connect, textOf } = await import(
    `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`
  );
  const agent = await connect((await start((task) => task.text)).url, { bearer: TOKENS.alice });
  expect(textOf((await agent.send('tea')).task.artifacts[0])).toBe('tea');
});
