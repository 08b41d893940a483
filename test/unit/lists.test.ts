import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { readList } from '../../operator/kube/client/bodies.ts';

const LIST = { items: [{ name: 'ä密' }, { name: 'b', items: [1] }], metadata: { resourceVersion: '7' } };
const bodyOf = (text) => Readable.from([...Buffer.from(text)].map((byte) => Buffer.of(byte)));

describe.each([0, 40, 4096])('a list that is held whole up to %i bytes', (wholeBytes) => {
  async function read(text) {
    const [list, items] = [readList({ body: bodyOf(text) }, wholeBytes), []];
    for (let next = await list.next(); ; next = await list.next()) {
      if (next.done) return { items, metadata: next.value };
      items.push(next.value);
    }
  }

  test('gives its items and its metadata, however its bytes arrive', async () => {
    expect(await read(JSON.stringify(LIST))).toEqual(LIST);
    expect(await read(JSON.stringify({ ...LIST, items: null }))).toEqual({ ...LIST, items: [] });
  });

  test.each([JSON.stringify(LIST).slice(0, -3), '<html>secret', '{}', ''])('is not taken from %j', async (text) => {
    await expect(read(text)).rejects.toThrow(/^the answer is not JSON, or was cut short$/);
  });

  test('ends its request when the reader stops', async () => {
    const body = bodyOf(JSON.stringify(LIST));
    const list = readList({ body }, wholeBytes);
    await list.next();
    await list.return();
    expect(body.destroyed).toBe(true);
  });
});
