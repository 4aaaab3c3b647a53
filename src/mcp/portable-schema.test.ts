import { expect, test } from 'vitest';
import * as z from 'zod';
import { portableSchema } from './portable-schema.ts';

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});
const [string, number] = [{ type: 'string' }, { type: 'number' }];
const told = (rules) => `It must also fit ${JSON.stringify(rules)}`;
const field = (schema, more) =>
  portableSchema({ type: 'object', properties: { a: schema }, ...more }).properties.a;

test.each([
  [{ type: 'object', propertyNames: string, additionalProperties: {} }, { type: 'object' }],
  [{ const: 'x' }, { type: 'string', enum: ['x'] }],
  [
    { type: 'integer', enum: [1, 2] },
    { type: 'integer', description: told({ enum: [1, 2] }) },
  ],
  [{ oneOf: [string, { anyOf: [number, string] }] }, { anyOf: [string, number] }],
  [
    { type: ['string', 'null'], enum: ['x', null], description: 'A.' },
    { description: 'A.', anyOf: [{ type: 'string', enum: ['x'] }, { type: 'null' }] },
  ],
  [
    { type: 'number', exclusiveMinimum: 0, description: 'A.' },
    { type: 'number', description: `A. ${told({ exclusiveMinimum: 0 })}` },
  ],
  [{ type: 'array' }, { type: 'array', items: {} }],
  [
    { type: 'array', prefixItems: [string, number], items: false },
    {
      type: 'array',
      items: { anyOf: [string, number] },
      description: told({ prefixItems: [string, number] }),
    },
  ],
  [
    { type: 'object', patternProperties: { '^x': string }, additionalProperties: false },
    { type: 'object', description: told({ patternProperties: { '^x': string } }) },
  ],
  [
    {
      allOf: [
        { properties: { b: string }, required: ['b'] },
        { properties: { c: number }, required: ['c'] },
      ],
    },
    { properties: { b: string, c: number }, required: ['b', 'c'] },
  ],
  [
    { type: 'object', properties: { propertyNames: string }, default: { const: 1 } },
    { type: 'object', properties: { propertyNames: string }, default: { const: 1 } },
  ],
])('%j becomes %j', (given, expected) => {
  expect(field(given)).toEqual(expected);
});

test('references are written out, and a cycle keeps its type', () => {
  expect(field({ $ref: '#/$defs/a~1b' }, { $defs: { 'a/b': string } })).toEqual(string);
  expect(portableSchema(z.toJSONSchema(Tree)).properties.children.items).toEqual({
    type: 'object',
    description: expect.stringContaining('same shape'),
  });
});

test('references cannot make a schema huge', () => {
  const level = (at) => {
    const next = { $ref: `#/$defs/${at + 1}` };
    return { description: 'x'.repeat(400), properties: { a: next, b: next, c: next } };
  };
  const $defs = Object.fromEntries(Array.from({ length: 50 }, (_, at) => [at, level(at)]));
  expect(JSON.stringify(field({ $ref: '#/$defs/0' }, { $defs })).length).toBeLessThan(100_000);
});

test('a choice at the top becomes the fields of all its cases', () => {
  const kind = (name, properties) => ({
    properties: { kind: { const: name }, ...properties },
    required: ['kind', ...Object.keys(properties)],
    additionalProperties: false,
  });
  const { description, ...schema } = portableSchema({
    type: 'object',
    oneOf: [kind('cat', { lives: number }), kind('dog', { trick: string })],
  });
  expect(schema).toEqual({
    type: 'object',
    properties: {
      kind: { anyOf: ['cat', 'dog'].map((name) => ({ type: 'string', enum: [name] })) },
      lives: number,
      trick: string,
    },
    required: ['kind'],
  });
  expect(description).toContain('["kind","trick"]');
});
