const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT] = [34, 92, 123, 125];

/** What may stand between objects: white space, and the brackets and commas of a list. */
const BETWEEN = new Set(Buffer.from(' \t\r\n[],'));

/**
 * Cuts a stream into its JSON objects, and gives each as soon as it is whole. They may be on lines of their own, on many lines,
 * or in a list. Whatever else there is comes as one last piece, for the parser to refuse.
 */
export async function* jsonObjectsIn(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  maxBytes: number,
  tooLarge: () => Error,
): AsyncGenerator<Uint8Array> {
  const held: Uint8Array[] = [];
  let [size, depth, inString, isEscaped] = [0, 0, false, false];
  for await (const chunk of chunks) {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (depth === 0 && byte !== OPEN_OBJECT) {
        if (!BETWEEN.has(byte)) return yield chunk.subarray(at, at + 1);
        start = at + 1;
      } else if (++size > maxBytes) throw tooLarge();
      else if (isEscaped) isEscaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) isEscaped = byte === BACKSLASH;
      else if (byte === OPEN_OBJECT) depth++;
      else if (byte === CLOSE_OBJECT && --depth === 0) {
        yield Buffer.concat([...held.splice(0), chunk.subarray(start, at + 1)]);
        [start, size] = [at + 1, 0];
      }
    }
    if (depth > 0) held.push(chunk.subarray(start));
  }
  if (held.length > 0) yield Buffer.concat(held);
}
