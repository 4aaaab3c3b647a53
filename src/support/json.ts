export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Returns a string or number as text, and '' for anything else. `String` can throw for an untrusted object. */
export function scalarText(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

/** The value as it would come back from storage. Throws for what JSON cannot hold. */
export function throughJson<Value>(value: Value): Value {
  const text = JSON.stringify(value);
  return text === undefined ? (undefined as Value) : JSON.parse(text);
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [34, 92, 91, 93, 123, 125];

/** The place of the quote that closes the string which opens at `start`. An odd number of backslashes escapes a quote. */
function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Measures nesting on the text, so that a hostile document is refused before it is built. */
export function nestsDeeperThan(json: string, limit: number): boolean {
  if (json.length <= limit) return false;
  let depth = 0;
  for (let at = 0; at < json.length; at++) {
    const char = json.charCodeAt(at);
    if (char === QUOTE) at = endOfString(json, at);
    else if (char === CLOSE_LIST || char === CLOSE_OBJECT) depth--;
    else if ((char === OPEN_LIST || char === OPEN_OBJECT) && ++depth > limit) return true;
  }
  return false;
}

/** Gives `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** As `JSON.stringify`, but it throws for a Map or a Set, which that would turn into an empty object. */
export function strictJson(value: unknown): string | undefined {
  return JSON.stringify(value, (key, item) => {
    if (item instanceof Map || item instanceof Set)
      throw new TypeError(
        `${key ? `"${key}" is` : 'The value is'} a ${item.constructor.name}, which JSON cannot hold. Use a list or an object`,
      );
    return item;
  });
}
