/** Only compiled, never run. A line after `@ts-expect-error` must not compile. */
import type { ModelMessage } from 'ai';
import {
  type AgentDefinition,
  defineAgent,
  defineSkill,
  type SkillDefinition,
  serve,
  type TaskHandle,
} from 'tasuki';
import * as v from 'valibot';
import * as z from 'zod';

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...wrong: Equal<Actual, Expected> extends true ? [] : [never]
) => void;

const Trip = z.object({ to: z.string(), on: z.coerce.date() });
const Ticket = z.object({ price: z.number(), class: z.enum(['economy', 'business']) });
const about = { name: 'Desk', description: 'Books.' };
const agent = { ...about, version: '1' };

async function book(task: TaskHandle<z.output<typeof Trip>>) {
  return { price: task.input.on.getTime(), class: 'economy' as const };
}

defineAgent({
  ...agent,
  skills: [
    {
      id: 'book',
      ...about,
      input: Trip,
      output: Ticket,
      async run(task) {
        is<{ to: string; on: Date }>()(task.input);
        if (!task.input.to) return task.reject('Where?');
        is<number>()((await task.ask('seats', 'How many?', { schema: z.int(), timeout: '1h' })).data);
        // @ts-expect-error a plain question has no data
        (await task.ask('sure', 'Sure?')).data;
        return { price: 1, class: 'economy' };
      },
    },
    { id: 'sum', ...about, input: v.array(v.number()), run: ({ input }) => is<number[]>()(input) },
    { id: 'chat', ...about, run: (task) => is<unknown>()(task.input) },
    { id: 'named', ...about, input: Trip, output: Ticket, run: book },
    { id: 'listed', ...about },
  ],
  extendedSkills: [
    defineSkill({ id: 'more', ...about, input: z.string(), run: (task) => is<string>()(task.input) }),
  ],
});

defineAgent({
  ...agent,
  // @ts-expect-error the price is missing
  skills: [{ id: 'book', ...about, input: Trip, output: Ticket, run: (_task) => ({ class: 'economy' }) }],
});

declare const skills: SkillDefinition[];
declare const definition: AgentDefinition;
defineAgent(definition);
defineAgent({
  ...agent,
  skills: ['a', 'b'].map((id) => ({ id, ...about, run: (task: TaskHandle) => task.text })),
});
defineAgent({ ...agent, skills: [...skills, { id: 'chat', ...about, run: (task) => task.text }] });
await serve({ ...agent, skills: [{ id: 'book', ...about, input: Trip, run: book }] });

defineAgent({
  ...agent,
  skills,
  async run(task) {
    const messages: ModelMessage[] = await task.step('history', (): ModelMessage[] => []);
    is<{ at: string }>()(await task.step('now', () => ({ at: new Date() })));
    is<number>()(await task.conversation.update<number>('count', (count = 0) => count + messages.length));
  },
});

// A program may name the definition's type by the function.
export const asDefinition = (given: Parameters<typeof defineAgent>[0]): AgentDefinition => given;
