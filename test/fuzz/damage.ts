import fc from 'fast-check';

const seconds = Number(process.env.FUZZ_SECONDS ?? 0);

/** A fixed number of cases, or with FUZZ_SECONDS as many as fit in that time. */
export const effort = (numRuns) =>
  seconds > 0 ? { numRuns: 1e9, interruptAfterTimeLimit: seconds * 1000 } : { numRuns };
export const TIME_LIMIT = { timeout: seconds * 1000 + 120_000 };

const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);

/** None is an address, so that no damaged webhook can name a host. */
export const ODD_TEXTS = [
  ...[
    '',
    ' ',
    '\0',
    '\r\nx: y',
    '\ud800',
    '日本語',
    '%',
    '%ff',
    '../..',
    '/',
    ':',
    'a'.repeat(2000),
    "'; --",
    '=',
    'http://',
  ],
  ...[
    '__proto__',
    'constructor',
    'toString',
    '-1',
    '1e400',
    'NaN',
    '0000-00-00T00:00:00Z',
    '9999-12-31T23:59:60Z',
  ],
  ...[
    'ROLE_AGENT',
    'TASK_STATE_UNSPECIFIED',
    'file',
    'data',
    'task',
    'message',
    'tasks/',
    'tasks/a/pushNotificationConfigs/',
  ],
];

const oddValue = fc.constantFrom(
  ...[undefined, null, true, 0, -1, 1.5, 99, 2 ** 31, 2 ** 53, 1e308, [], {}, [null], [[]], [{}], nested(70)],
  ...[JSON.parse('{"__proto__":{"a":1}}'), { toString: 1, valueOf: 1 }, { length: 1e9 }, { '\0': '\0' }],
  ...ODD_TEXTS,
);

function placesIn(holder) {
  if (typeof holder !== 'object' || holder === null) return [];
  return Object.keys(holder).flatMap((key) => [[holder, key], ...placesIn(holder[key])]);
}

const snakeCase = (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Functions that replace, rename or swap up to three members of a JSON value, and give the copy. */
export const damage = fc
  .array(
    fc.tuple(
      fc.nat(),
      fc.constantFrom('replace', 'replace', 'replace', 'rename', 'swap'),
      oddValue,
      fc.nat(),
    ),
    { maxLength: 3 },
  )
  .map((edits) => {
    const apply = (value) => {
      const root = { value: structuredClone(value) };
      for (const [at, kind, odd, other] of edits) {
        const places = placesIn(root);
        const [holder, key] = places[at % places.length];
        const [from, fromKey] = places[other % places.length];
        if (kind === 'rename') holder[snakeCase(key)] = holder[key];
        else holder[key] = structuredClone(kind === 'swap' ? from[fromKey] : odd);
      }
      return JSON.parse(JSON.stringify(root)).value;
    };
    return Object.assign(apply, { [fc.toStringMethod]: () => fc.stringify(edits).slice(0, 500) });
  });

/** Functions that overwrite a few bytes, and may cut off the end. */
export const byteDamage = fc
  .tuple(fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 }), fc.option(fc.nat(), { freq: 2 }))
  .map(([edits, cut]) => {
    const apply = (given) => {
      const bytes = Buffer.from(given);
      for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
      return cut === null ? bytes : bytes.subarray(0, cut % (bytes.length + 1));
    };
    return Object.assign(apply, { [fc.toStringMethod]: () => fc.stringify([edits, cut]) });
  });
