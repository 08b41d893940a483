import type { PullCheckStatus, Step } from '../api/diagnostics.ts';
import { messageOf } from '../base/errors.ts';
import { type Lookup, lookUpImage } from '../registry/oci-client.ts';
import type { Reference } from '../registry/reference.ts';
import type { Registries } from '../registry/registries.ts';
import type { Offer } from './offered-secrets.ts';
import { failed, passed, unjudged } from './steps.ts';

const MAX_TIMEOUT_MS = 8000;

export interface RegistryVerdict {
  readonly result: PullCheckStatus['result'];
  readonly step: Step;
}

const unknown = (message: string): RegistryVerdict => ({ result: 'Unknown', step: unjudged('registry', message) });

/** Tries each login in kubelet's order, or none if none matches. */
export async function askRegistry(
  registries: Registries,
  image: Reference,
  { logins, hasOthers }: Offer,
  deadlineMs: number,
): Promise<RegistryVerdict> {
  const { host } = image;
  const transport = registries.transportTo(host);
  if (!transport) return unknown(`no administrator has named ${host} to keyferry, so it is not asked; try a pod`);

  const timeoutMs = Math.min(deadlineMs, MAX_TIMEOUT_MS);
  const signal = AbortSignal.timeout(timeoutMs);
  const realmTransport = registries.realmTransportOf(host);
  const lookups: Lookup[] = [];
  for (const login of logins.length > 0 ? logins : [undefined]) {
    try {
      lookups.push(await lookUpImage(transport, image, login, { timeoutMs, signal, realmTransport }));
    } catch (error) {
      const cause = signal.aborted ? `no answer within ${timeoutMs / 1000} s` : messageOf(error);
      return unknown(`${host} could not be asked: ${cause}; check that it is up, and that the operator can reach it`);
    }
    if (lookups.at(-1)?.is === 'found')
      return {
        result: 'Pullable',
        step: passed('registry', `${host} has the image, and serves it ${login ? 'to that login' : 'to anybody'}`),
      };
  }

  if (lookups.some(({ is }) => is === 'blocked')) {
    const message = `${host} has the image, and its policy blocks the pull (HTTP 412); see the project's rules on vulnerabilities and signatures`;
    return { result: 'NotPullable', step: { ...failed('registry', message), reason: 'PolicyBlocked' } };
  }
  if (lookups.some(({ is }) => is === 'throttled')) {
    const message = `${host} is up, and limits the rate of requests (HTTP 429); pulls may be slowed too, so try again later`;
    return { result: 'Unknown', step: { ...unjudged('registry', message), reason: 'RateLimited' } };
  }
  const refusal = lookups.some(({ is }) => is === 'missing')
    ? `${host} has no such image; check its name and tag, or push it`
    : `${host} refuses ${logins.length > 0 ? "keyferry's login" : 'an anonymous pull'}; mend the steps above, or check the name and that this namespace may pull it`;
  return hasOthers
    ? unknown(`${refusal}. The pod would also offer a Secret that is not keyferry's`)
    : { result: 'NotPullable', step: failed('registry', refusal) };
}
