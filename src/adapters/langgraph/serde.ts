import { MemorySaver } from '@langchain/langgraph';

/** LangGraph's own serializer, which knows messages, maps and the like. */
const { serde } = new MemorySaver();

/** The list keeps bytes from being given a type of their own. */
export async function toJson(value: unknown): Promise<unknown> {
  const [, bytes] = await serde.dumpsTyped([value]);
  return JSON.parse(new TextDecoder().decode(bytes))[0];
}

export function fromJson<Value>(json: unknown): Promise<Value> {
  return serde.loadsTyped('json', JSON.stringify(json));
}
