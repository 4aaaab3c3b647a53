import { setTimeout as sleep } from 'node:timers/promises';

const CITIES = {
  Kyoto:
    'Kyoto is a city of temples. Start early at Fushimi Inari, walk on to Tofuku-ji, and spend the evening in Gion.',
  Osaka: 'Osaka is a city of kitchens. Eat your way through Kuromon market, and see Dotonbori after dark.',
};

/**
 * Stands in for a model: it answers a conversation word by word, and stops when the signal aborts. With the AI SDK, the
 * body is `yield* streamText({ model, prompt: said.join('\n'), abortSignal: signal }).textStream`.
 */
export async function* complete(said: string[], signal: AbortSignal): AsyncGenerator<string> {
  const named = said.flatMap((text) => Object.entries(CITIES).filter(([city]) => text.includes(city)));
  const answer = named.at(-1)?.[1] ?? `I know only ${Object.keys(CITIES).join(' and ')}.`;
  for (const word of answer.split(/(?= )/)) {
    yield word;
    await sleep(150, undefined, { signal });
  }
}
