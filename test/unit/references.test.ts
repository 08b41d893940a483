import * as fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { RE2JS } from 're2js';
import { describe, expect, test } from 'vitest';
import { literalPrefixOf, requiredTextOf, whyPatternIsIdle } from '../../operator/model/image-patterns.ts';
import { followRoutes } from '../../operator/model/image-routes.ts';
import { loginsFor } from '../../operator/registry/logins.ts';
import { formatReference, parseReference } from '../../operator/registry/reference.ts';

// The answers of ParseNormalizedNamed in Go's distribution/reference 0.6.0.
const ANSWERS = readFileSync(new URL('data/image-references.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const SEEDED = { seed: 5, numRuns: 2000 };

test.each(ANSWERS)("reads $input as Go's library does", ({ input, valid, domain, path, normalised }) => {
  const reference = parseReference(input);
  expect(reference && [reference.host, reference.path, formatReference(reference)]).toEqual(
    valid ? [domain, path, normalised] : undefined,
  );
});

test('kubelet offers the logins of the same host and port, by plain prefix, the most specific first', () => {
  const logins = ['h.io', 'h.io/hub/', 'h.io:443', 'h.io.evil'].map((registry) => ({ registry }));
  const offered = (image) => loginsFor(parseReference(image), logins).map(({ registry }) => registry);
  expect(['h.io/hub/a', 'h.io/hub-eu/a', 'h.io:443/hub/a', 'h.io:1/a'].map(offered)).toEqual([
    ['h.io/hub/', 'h.io'],
    ['h.io'],
    ['h.io:443'],
    [],
  ]);
});

describe('rewriting', () => {
  const part = (pattern) => fc.oneof(fc.constant(''), fc.stringMatching(pattern));
  const hosts = fc.constantFrom(
    '',
    'docker.io/',
    'index.docker.io/',
    'Quay.io/',
    'h.io/',
    'h.io/hub/',
    'localhost:5000/',
    '[::1]:80/',
  );
  const images = fc.oneof(
    fc
      .tuple(
        hosts,
        fc.stringMatching(/^[a-c]{1,3}([-._/][a-c0-9]{1,90}){0,4}$/),
        part(/^:\w{1,9}$/),
        part(/^@sha256:[a-f0-9]{64}$/),
      )
      .map((parts) => parts.join('')),
    fc.string(),
  );
  const targets = fc.constantFrom('h.io/hub', 'h.io/mine', 'mirror.io', 'quay.io/mirror', 'localhost:5000/x');
  const routes = fc.record({
    project: fc.option(
      targets.map((target) => ({ target })),
      { nil: undefined },
    ),
    others: fc.array(
      fc
        .tuple(targets, fc.constantFrom('', 'docker.io', 'quay.io', 'mirror.io', 'h.io'))
        .map(([target, host]) => ({ target, matches: ({ hosts }) => hosts[0].includes(host) })),
    ),
  });
  const follow = (image, all) => followRoutes(image, all, async () => true);
  const forAll = (check) =>
    fc.assert(
      fc.asyncProperty(images, routes, async (image, all) => {
        const last = (await follow(image, all)).at(-1);
        if (last) await check(last.image, image, all);
      }),
      SEEDED,
    );

  test('twice equals once', async () => {
    await forAll(async (output, _, all) => expect(await follow(output, all)).toEqual([]));
  });

  test('gives a valid reference with the same tag and digest', async () => {
    await forAll((output, input) => {
      const { tag, digest } = parseReference(input);
      expect(parseReference(output)).toMatchObject({ tag, digest, hasHost: true });
    });
  });

  test('leaves an image id, an invalid image, and one that would grow too long', async () => {
    const everything = { project: undefined, others: [{ target: 'h.io/hub', matches: () => true }] };
    const left = [
      `sha256:${'a'.repeat(64)}`,
      'Redis',
      'my_host.example.com/api',
      `r.io/${'p'.repeat(255)}`,
      'h.io/own/app',
    ];
    for (const image of left) expect(await follow(image, everything), image).toEqual([]);
  });
});

describe("a rule's pattern", () => {
  test.each([
    ['^docker\\.io/acme/', 'docker.io/acme/'],
    ['^docker.io/', 'docker'],
    ['^quay\\.io/apps?/', 'quay.io/app'],
    ['^a\\.io/|^b\\.io/', ''],
    ['(?i)^A', ''],
    ['acme/', ''],
  ])('%s matches only what starts with %j', (pattern, prefix) => {
    expect(literalPrefixOf(pattern)).toBe(prefix);
  });

  test.each([
    ['^(docker|quay)\\.io/acme/.*:v[0-9]+', '.io/acme/'],
    ['/teams?/\\d{1,30}', '/team'],
    ['acme|other', ''],
    ['(?i)acme', ''],
    ['[^]acme[x]', ''],
    ['\\x61cme', ''],
  ])('%s matches only what contains %j', (pattern, text) => {
    expect(requiredTextOf(pattern)).toBe(text);
  });

  test('matches nothing that lacks its required text', async () => {
    const pieces = String.raw`a a b ab A 1 - \. \d \x61 . * + ? {0} {1,2} { ( ) (a|b) (?: (?i) | [ ] [^ [ab] ^ $`;
    const patterns = fc.string({ unit: fc.constantFrom(...pieces.split(' ')), maxLength: 6 });
    const names = fc.array(fc.string({ unit: fc.constantFrom(...'aab1.-A'.split('')), maxLength: 4 }), {
      minLength: 20,
    });
    const compiled = (pattern) => {
      try {
        return RE2JS.compile(pattern);
      } catch {
        return fc.pre(false);
      }
    };
    const holds = fc.property(patterns, names, (pattern, candidates) => {
      const [regex, text] = [compiled(pattern), requiredTextOf(pattern)];
      expect(candidates.filter((name) => regex.test(name) && !name.includes(text))).toEqual([]);
    });
    await fc.assert(holds, { numRuns: 3000, seed: 1 });
  });

  test.each([
    ['^library/', 'docker.io/library/a'],
    ['^redis:latest$', 'docker.io/library/redis:latest'],
    ['^docker\\.io/redis:', 'docker.io/library/redis:'],
    ['^index\\.docker\\.io/', 'docker.io/library/a'],
    ['^Quay\\.io/', 'quay.io/a'],
    ['^https://quay\\.io', 'no normalised reference'],
    ['^cache\\.io/hub/acme', 'under cache.io/hub already'],
    ['excluded', 'also in excludes'],
  ])('%s can never act', (pattern, cause) => {
    expect(whyPatternIsIdle(pattern, 'cache.io/hub', ['excluded'])).toContain(cause);
  });

  test('that any image starts with can act', () => {
    const images = [
      'docker.io/library/redis:7.2',
      'registry-1.docker.io/a__b/c--d',
      `localhost:5000/a@sha256:${'a'.repeat(64)}`,
      'my-host:1/a',
    ];
    const starts = images.flatMap((image) => Array.from(image, (_, at) => image.slice(0, at + 1)));
    expect(starts.filter((start) => whyPatternIsIdle(`^${start.replaceAll('.', '\\.')}`, 'cache.io', []))).toEqual([]);
  });
});
