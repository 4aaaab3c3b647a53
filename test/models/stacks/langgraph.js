/** A graph that is wired by hand. All the tool calls of a response share one node, and a tool itself interrupts. */
import { tool } from '@langchain/core/tools';
import { Annotation, END, interrupt, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { runGraph } from 'tasuki/langgraph';

export { agentTools, currentTask, idempotencyKey } from 'tasuki/langgraph';

export const modelAt = (baseURL, model = 'small') =>
  new ChatOpenAI({ model, apiKey: 'none', configuration: { baseURL } });

function toTool({ name, schema, needsApproval, execute }) {
  const guarded = (args) => {
    const decision = needsApproval ? interrupt({ type: 'tool_approval', name, args }) : { type: 'approve' };
    return decision.type === 'approve' ? execute(args) : decision.message;
  };
  return tool(guarded, { name, description: name, schema });
}

export function build({ url, model: name, instructions = '', tools = [], remote = [], output, options }) {
  const all = [...tools.map(toTool), ...remote];
  const model = modelAt(url, name);
  const graph = new StateGraph(
    Annotation.Root({ ...MessagesAnnotation.spec, structuredResponse: Annotation() }),
  )
    .addNode('model', async ({ messages }) => {
      const prompt = [{ role: 'system', content: instructions }, ...messages];
      if (output) return { structuredResponse: await model.withStructuredOutput(output).invoke(prompt) };
      return { messages: [await model.bindTools(all).invoke(prompt)] };
    })
    .addNode('tools', new ToolNode(all))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition, ['tools', END])
    .addEdge('tools', 'model')
    .compile();
  return (task) => runGraph(task, graph, options);
}
