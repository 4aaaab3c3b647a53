import { expect, test } from 'vitest';
import { AddressGuard, RefusedAddress } from './address-guard.ts';

const NAMES = {
  'public.example': ['93.184.216.34'],
  'mixed.example': ['93.184.216.34', '10.0.0.1'],
  'inside.example': ['10.1.2.3'],
  localhost: ['127.0.0.1'],
};

/** Nothing is dialled, and no name leaves the process. */
function permits(host, allow = []) {
  const guard = new AddressGuard(allow, async (name) => NAMES[name]);
  return guard.addressesOf(new URL(`http://${host}/`).hostname).then(
    () => true,
    (error) => (error instanceof RefusedAddress ? false : Promise.reject(error)),
  );
}

test.each(
  `127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
   [::] [::1] [fe80::1] [fd00::1] [::ffff:127.0.0.1] [::ffff:93.184.216.34] [::127.0.0.1] [64:ff9b::a00:1] [2002:a00:1::]
   localhost LOCALHOST. mixed.example inside.example`.split(/\s+/),
)('%s is refused', async (host) => {
  expect(await permits(host)).toBe(false);
});

test.each(['93.184.216.34', '[2606:2800:220:1::1]', 'public.example'])('%s is public', async (host) => {
  expect(await permits(host)).toBe(true);
});

test('allow opens addresses, ranges and names, and no more', async () => {
  const hosts = ['localhost', '127.0.0.2', '[::1]', '192.168.3.4', 'inside.example', '10.1.2.3'];
  const allow = ['127.0.0.1', '::1', '192.168.0.0/16', 'Inside.Example'];
  expect(await Promise.all(hosts.map((host) => permits(host, allow)))).toEqual([
    true,
    false,
    true,
    true,
    true,
    false,
  ]);
});

test('a socket is given only addresses that were checked, though the name changes its answer', async () => {
  const answers = [['93.184.216.34'], ['127.0.0.1']];
  const { lookup } = new AddressGuard([], async () => answers.shift());
  const look = () =>
    new Promise((resolve) =>
      lookup('hooks.example', { all: true }, (error, found) => resolve(error ?? found)),
    );
  expect([await look(), await look()]).toEqual([
    [{ address: '93.184.216.34', family: 4 }],
    expect.any(RefusedAddress),
  ]);
});
