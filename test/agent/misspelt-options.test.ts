import { expect, onTestFinished, test } from 'vitest';
import { agentTools } from '../../src/adapters/ai/index.ts';
import { textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { agentWith } from '../support/servers.ts';

test('a misspelt option is refused by its name', async () => {
  const agent = await testAgent(
    agentWith({
      run: async (task) => {
        try {
          await task.stream('answer', ['a'], { joined: true });
        } catch (error) {
          return error.message;
        }
      },
    }),
  );
  onTestFinished(() => agent.close());

  expect(textOf((await agent.send('go')).task.artifacts[0])).toMatch(/task.stream.*joined/);
  await expect(agent.usage({ callerId: 'alice' })).rejects.toThrow('"callerId"');
  await expect(agent.upload('x', { fileName: 'a.txt' })).rejects.toThrow('"fileName"');
  await expect(agent.download({ text: 'x' }, { timeout: 1 })).rejects.toThrow('"timeout"');
  await expect(agent.signedUrl(await agent.upload('x'), { expiresIn: 1 })).rejects.toThrow('"expiresIn"');
  expect(() => agentTools(agent, { onBehalfOf: { audience: 'billing' } })).toThrow('"onBehalfOf"');
});
