import { EventEmitter, once } from 'node:events';
import { hostOf } from '../api/harbor-syntax.ts';
import type { Need } from '../model/harbor/assignment.ts';
import { isUntrusted, keyringKey, loginOf } from '../model/harbor/keyring.ts';
import type { HarborServer } from '../model/harbor/server.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import type { HarborSource } from './source.ts';

/** Enough for a healthy Harbor to answer for a new namespace, and well within the webhook's timeout. */
const VERDICT_WAIT_MS = 1000;

/** Says why a pod must not be sent to the project, if so. */
type ProjectGate = (server: HarborServer, namespace: NamespaceView, need: Need) => Promise<string | undefined>;

/**
 * The name of a namespace's own project is predictable, so a stranger may have created it, and made it public. Only a
 * login shows that its owner was checked.
 */
export function projectGate(source: HarborSource): ProjectGate {
  const keyringChanges = new EventEmitter().setMaxListeners(0);
  source.masters.onChange((owner, keyring) => {
    if (owner) keyringChanges.emit(keyringKey({ server: owner.name, namespace: keyring?.namespace }));
  });

  return async ({ metadata, spec }, namespace, need) => {
    const robotOwner = { server: metadata.name, namespace: namespace.name };
    const isUnchecked = (): boolean =>
      need.is === 'own' && loginOf(source.keyringOf(robotOwner), need, namespace.uid)?.host !== hostOf(spec);
    const isStrangers = (): boolean => isUntrusted(source.keyringOf(robotOwner), need.project);

    let signal: AbortSignal | undefined;
    while (isUnchecked() && !isStrangers() && !signal?.aborted) {
      signal ??= AbortSignal.timeout(VERDICT_WAIT_MS);
      await once(keyringChanges, keyringKey(robotOwner), { signal }).catch(() => undefined);
    }

    const subject = `an image with no registry host comes from Harbor project ${need.project}`;
    const help = `see this namespace's events, and the status of ${source.kind} ${metadata.name}`;
    if (isStrangers()) return `${subject}, which an untrusted user created; ${help}`;
    return isUnchecked() ? `${subject}, whose owner keyferry has not checked yet; try again, or ${help}` : undefined;
  };
}
