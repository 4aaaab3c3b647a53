import { serve } from 'tasuki';
import { connect, followText } from 'tasuki/client';
import cityGuide from './agent.ts';

const port = Number(process.env.PORT ?? 4100);
const server = await serve(cityGuide, { port, versions: ['1.1', '1.0', '0.3'], logLevel: 'warn' });
const guide = await connect(server.url, { bearer: server.token, versions: ['1.1'] });

const live = guide.live();
async function say(text: string) {
  process.stdout.write(`\nYou:   ${text}`);
  await live.send(text);
}

await say('Plan a day in Kyoto');
let answerId: string | undefined;
let isCorrected = false;
for await (const { id, delta, text } of followText(live)) {
  // Words of the first answer may still have been on their way.
  if (isCorrected && id === live.task?.artifacts?.[0]?.artifactId) continue;
  process.stdout.write(id === answerId ? delta : `\nAgent: ${delta}`);
  answerId = id;
  if (!isCorrected && text.includes('temples')) {
    isCorrected = true;
    await say('Sorry, I meant Osaka');
  }
}

console.log(`

The task ended as ${live.task?.status.state}. The agent is still up; Ctrl+C stops it. In another terminal, in this folder:

  export TASUKI_BEARER=$(cat .tasuki/token)
  npx tasuki task get ${server.url} ${live.task?.id} --timeline
  npx tasuki chat ${server.url} --a2a-version 1.1
`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close());
