import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { gate } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

test.each(STORES)(
  'on $name, a send that may yet get a direct reply is neither listed nor counted',
  async ({ create }) => {
    const [arrived, { opened, open }] = [gate(), gate()];
    function reply({ text }) {
      if (text !== 'wait') return undefined;
      arrived.open();
      return opened;
    }
    const upstream = await start({ reply, run: () => 'done' });
    const gateway = await startRootGateway(
      { url: upstream.url, bearer: TOKENS.bob },
      { store: await create() },
    );
    const agent = await connect(gateway.url, { bearer: TOKENS.alice });
    const { id, contextId } = (await agent.send('go')).task;
    const pending = agent.send('wait', { contextId });
    await arrived.opened;
    for (const filter of [
      {},
      { contextId },
      { statusTimestampAfter: new Date(0).toISOString() },
      { pageSize: 1 },
    ])
      expect(await agent.listTasks(filter)).toMatchObject({
        tasks: [{ id }],
        totalSize: 1,
        nextPageToken: '',
      });
    expect(await agent.listTasks({ status: 'TASK_STATE_SUBMITTED' })).toMatchObject({
      tasks: [],
      totalSize: 0,
    });
    open('a reply');
    expect(await pending).toHaveProperty('message');
  },
);
