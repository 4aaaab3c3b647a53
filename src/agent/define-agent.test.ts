import { expect, test } from 'vitest';
import { defineAgent } from './define-agent.ts';

const skill = { id: 'book', name: 'Book', description: 'Books.' };
const good = { name: 'Desk', description: 'Helps.', version: '1', run() {} };

test.each([
  [{ name: ' ' }, 'name: must not be empty'],
  [{ version: undefined }, 'version: is required'],
  [{ run: undefined }, 'run: is required'],
  [{ run: 'go' }, 'run: expected a function'],
  [{ resumeable: true }, 'unknown key "resumeable"'],
  [{ inputModes: ['text'] }, 'inputModes[0]: expected a media type'],
  [{ skills: [{ ...skill, description: undefined }] }, 'skills[0].description: is required'],
  [{ skills: [skill], extendedSkills: [skill] }, 'extendedSkills[0].id: another skill has the id "book"'],
  [{ skills: [{ ...skill, scopes: ['book'] }] }, 'skills[0].scopes: need the skill to have its own run'],
  [{ skills: [skill], run: undefined }, 'skills[0].run: is required'],
])('%o is refused: %s', (change, words) => {
  expect(() => defineAgent({ ...good, ...change })).toThrow(words);
});
