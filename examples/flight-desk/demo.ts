import { serve } from 'tasuki';
import { connect, textOf } from 'tasuki/client';
import flightDesk from './agent.ts';

const server = await serve(flightDesk, { port: Number(process.env.PORT ?? 4100), logLevel: 'warn' });
const flights = await connect(server.url, { bearer: server.token });
console.log(`${flights.card.name} is listening at ${server.url}\n`);

console.log('You:   Book a flight');
const { task } = await flights.send('Book a flight');
console.log(`Agent: ${textOf(task?.status.message)}`);

console.log('You:   Lisbon to Oslo');
const answer = flights.stream('Lisbon to Oslo', { taskId: task?.id });
for await (const { statusUpdate, artifactUpdate } of answer) {
  if (statusUpdate?.status.message) console.log(`       … ${textOf(statusUpdate.status.message)}`);
  if (artifactUpdate?.artifact.name === 'summary') process.stdout.write('Agent: ');
  process.stdout.write(textOf(artifactUpdate?.artifact));
}
console.log(`\n\nThe task ended as ${answer.task?.status.state}, with this ticket:`);
console.log(answer.task?.artifacts?.[0]?.parts[0]?.data);

console.log(`
The agent is still up; Ctrl+C stops it. In another terminal, in this folder:

  export TASUKI_BEARER=$(cat .tasuki/token)
  npx tasuki send ${server.url} "Book a flight"
`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close());
