import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT } from '../support/folders.ts';
import { launch } from '../support/processes.ts';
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

test("Node's bundle of the client has its exports, its messages and the server's A2AError", async () => {
  const { url } = await start((task) => task.text);
  const input = `
    import { A2AError } from 'tasuki';
    import * as bundled from 'tasuki/client';
    import * as loose from './dist/client/index.js';
    const outcomes = async ({ connect, textOf, ...rest }) => {
      const agent = await connect('${url}', { bearer: '${TOKENS.alice}' });
      const overGrpc = await connect('${url}', { bearer: '${TOKENS.alice}', bindings: ['GRPC'] });
      return {
        exports: Object.keys(rest),
        echo: textOf((await agent.send('tea')).task.artifacts[0]),
        isOurs: await Promise.all([agent, overGrpc].map((one) => one.getTask('none').catch((error) => error instanceof A2AError && error.reason))),
        complaint: await connect('${url}', { extensions: 1 }).catch((error) => error.message),
      };
    };
    console.log(JSON.stringify([import.meta.resolve('tasuki/client'), await outcomes(bundled), await outcomes(loose)]));`;
  const { stdout, stderr } = await launch(process.execPath, ['--input-type=module'], { cwd: ROOT, input })
    .ended;
  expect(stderr).toBe('');
  const [file, bundled, loose] = JSON.parse(stdout);
  expect(file).toMatch(/bundled\.js$/);
  expect(bundled).toMatchObject({
    echo: 'tea',
    isOurs: ['TASK_NOT_FOUND', 'TASK_NOT_FOUND'],
    complaint: expect.stringContaining('array'),
  });
  expect(bundled).toEqual(loose);
});
