import { ChatOpenAI } from '@langchain/openai';
import { createAgent, humanInTheLoopMiddleware, providerStrategy, tool } from 'langchain';
import { runGraph } from 'tasuki/langgraph';

export { agentTools, currentTask, idempotencyKey } from 'tasuki/langgraph';

export function build({
  url,
  model = 'small',
  instructions,
  tools = [],
  remote = [],
  output,
  options,
  interruptMode,
}) {
  const interruptOn = Object.fromEntries(
    tools.map(({ name, needsApproval = false }) => [name, needsApproval]),
  );
  const agent = createAgent({
    model: new ChatOpenAI({ model, apiKey: 'none', configuration: { baseURL: url } }),
    systemPrompt: instructions,
    tools: [
      ...tools.map(({ name, schema, execute }) => tool(execute, { name, description: name, schema })),
      ...remote,
    ],
    middleware: [humanInTheLoopMiddleware({ interruptOn, interruptMode })],
    responseFormat: output && providerStrategy(output),
  });
  return (task) => runGraph(task, agent, options);
}
