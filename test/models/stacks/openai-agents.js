import { Agent, OpenAIProvider, setTracingDisabled, tool } from '@openai/agents';
import { runAgent } from 'tasuki/openai-agents';

export { agentTools, currentTask, idempotencyKey } from 'tasuki/openai-agents';

setTracingDisabled(true);

export const providerAt = (baseURL) => new OpenAIProvider({ baseURL, apiKey: 'none', useResponses: false });

export function build({ url, model = 'small', instructions, tools = [], remote = [], output, options }) {
  const own = tools.map(({ schema, ...fields }) =>
    tool({
      ...fields,
      description: fields.name,
      parameters: schema,
      errorFunction: (_, error) => error.message,
    }),
  );
  const agent = new Agent({
    name: 'Desk',
    model,
    instructions,
    tools: [...own, ...remote],
    outputType: output,
  });
  return (task) => runAgent(task, agent, { config: { modelProvider: providerAt(url) }, ...options });
}
