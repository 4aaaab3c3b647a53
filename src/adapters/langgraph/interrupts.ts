/** LangGraph's interrupts as questions to the caller. */
import * as z from 'zod';
import { type Content, dataOf, type Part, type TaskHandle } from '../../index.ts';
import { askForYes, isClearYes, isPlainNo, questionAbout } from '../frameworks/approval.ts';
import type { RunOptions } from '../frameworks/options.ts';

export interface Interrupt {
  id?: string;
  value?: unknown;
  response_schema?: object;
}

/** What LangChain's `humanInTheLoopMiddleware` asks about. */
const action = z.object({ name: z.string(), args: z.unknown() });
const severalActions = z.object({ actionRequests: z.array(action) });
const oneAction = action.extend({ type: z.literal('tool_approval') });

function contentOf(value: unknown): Content {
  if (typeof value === 'string') return value;
  if (value === undefined || value === null) return 'Go on?';
  const { question, message, ...rest } = Object(value);
  const words = [question, message].filter((text) => typeof text === 'string');
  // A caller that shows only text must still see all that it is asked about.
  const isAllSaid = words.length === Object.keys(value).length && Object.keys(rest).length === 0;
  return [{ text: [...words, ...(isAllSaid ? [] : [JSON.stringify(value)])].join('\n') }, { data: value }];
}

const QUESTION_WORD = '(what|which|who|whom|whose|where|when|why|how)\\b';
const BEGINS_OPEN = new RegExp(`(^|[.:;!?])\\s*${QUESTION_WORD}`, 'i');
const MAY_BE_OPEN = new RegExp(`\\b(${QUESTION_WORD}|or\\b)`, 'i');
const ABOUT_APPROVAL = /\b(approv|proceed|confirm|go ahead|yes\s*(or|\/)\s*no)/i;

/** Whether the words ask for a yes or a no. Only the first line counts, since data follows it. */
function asksYesOrNo(question: Content): boolean {
  const text = typeof question === 'string' ? question : ((question as Part[])[0]?.text ?? '');
  const [words = ''] = text.split('\n');
  return ABOUT_APPROVAL.test(words)
    ? !BEGINS_OPEN.test(words)
    : words.includes('?') && !MAY_BE_OPEN.test(words);
}

/** To `if (interrupt('Go on?'))` any words are a yes. So a no is `false`, and a question that takes a yes or a no is put until it gets one. */
async function valueWithNoSchema(
  task: TaskHandle,
  { approval }: RunOptions,
  question: Content,
): Promise<unknown> {
  const { test = isClearYes } = approval ?? {};
  for (let shown = question; ; ) {
    const answer = await task.ask('answer', shown);
    if (isPlainNo(answer)) return false;
    const data = dataOf(answer.message);
    if (data !== undefined) return data;
    const isTaken = async () => !asksYesOrNo(question) || (await test(answer)) === true;
    if (await task.step('verdict', isTaken)) return answer.text;
    shown = [
      { text: 'Please answer yes or no.' },
      ...(typeof question === 'string' ? [{ text: question }] : (question as Part[])),
    ];
  }
}

/** Asks about one interrupt, inside the group that records it. Gives the value to resume with. */
export async function resumeValueFor(
  task: TaskHandle,
  options: RunOptions,
  { value, response_schema: schema }: Interrupt,
): Promise<unknown> {
  // The question is recorded, since the node may word it differently when it runs again.
  const fixed = async (make: () => Content) => (await task.step('question', make)) as Content;
  async function decide({ name, args }: z.output<typeof action>) {
    const message = await askForYes(
      task,
      options,
      await fixed(() => questionAbout(options, { name, input: args })),
    );
    return message ? { type: 'reject', message } : { type: 'approve' };
  }

  const one = oneAction.safeParse(value).data;
  if (one) return decide(one);
  const several = severalActions.safeParse(value).data;
  if (several) {
    const decisions = [];
    for (const request of several.actionRequests) decisions.push(await decide(request));
    return { decisions };
  }
  const question = await fixed(() => contentOf(value));
  if (Object(schema).type === 'boolean') return !(await askForYes(task, options, question));
  if (schema) return (await task.ask('answer', question, { schema: z.fromJSONSchema(schema as never) })).data;
  return valueWithNoSchema(task, options, question);
}
