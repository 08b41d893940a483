import { expect } from 'vitest';
import { authsOf, readyOf } from '../operator/resources.ts';

/** What holds for the status of every kind, whatever has happened. */
export function expectSoundStatus({ metadata, status }) {
  if (!status?.conditions) return;
  const about = `the status of ${metadata.name}`;
  const ready = status.conditions.filter(({ type }) => type === 'Ready');
  expect(ready, about).toHaveLength(1);
  expect(status.observedGeneration, about).toBeLessThanOrEqual(metadata.generation);
  for (const condition of status.conditions) {
    expect(condition, about).toMatchObject({
      observedGeneration: status.observedGeneration,
      reason: expect.stringMatching(/^[A-Z][A-Za-z]+$/),
      message: expect.stringMatching(/\S/),
      lastTransitionTime: expect.any(String),
    });
  }
  expect(status.failures?.length ?? 0, about).toBeLessThanOrEqual(ready[0].status === 'True' ? 0 : 20);
  if (ready[0].status === 'True') expect(status.readyNamespaces, about).toBe(status.selectedNamespaces);
}

const SOURCES = ['AWSECRCredential', 'RegistryCredential', 'ImagePullSecret', 'HarborServerConfiguration'];

/**
 * Promise 12: the green resources that have an expired copy, or fewer copies than they say. It judges by the copies
 * themselves, and by what the issuers know of their passwords.
 */
export async function findFalseGreens(api, resources, issuers) {
  const green = resources.filter(
    ({ kind, metadata, status }) =>
      SOURCES.includes(kind) &&
      status?.observedGeneration === metadata.generation &&
      readyOf({ status })?.status === 'True',
  );
  const copies =
    green.length > 0
      ? await api.list(
          '/api/v1/secrets?fieldSelector=type=kubernetes.io/dockerconfigjson&labelSelector=keyferry.io/role=copy',
        )
      : [];
  const bySource = Map.groupBy(copies, ({ metadata }) =>
    metadata.annotations?.['keyferry.io/source']?.replace(/\/[^/]*$/, ''),
  );
  const hasExpired = (copy) =>
    Date.parse(copy.metadata.annotations['keyferry.io/expires-at']) + 1000 < Date.now() ||
    Object.values(authsOf(copy) ?? {}).some(({ password }) =>
      issuers.some((issuer) => issuer.inspect?.(password)?.valid === false),
    );

  return green.flatMap(({ kind, metadata: { namespace, name }, spec, status }) => {
    const secretName = spec.secretName ?? status.secretName ?? `harbor-${name}`;
    const all = (bySource.get(`${kind}/${name}`) ?? []).filter(
      ({ metadata }) => !namespace || metadata.namespace === namespace,
    );
    const own = all.filter(({ metadata }) => metadata.name === secretName);
    return [
      ...(own.length < status.selectedNamespaces
        ? [`${kind} ${name} has ${own.length} of ${status.selectedNamespaces} copies`]
        : []),
      ...all.filter(hasExpired).map(({ metadata }) => `${kind} ${name} has an expired copy in ${metadata.namespace}`),
    ];
  });
}
