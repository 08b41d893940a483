import type { PullCheckStatus, Step, StepReason } from '../api/diagnostics.ts';
import { messageOf } from '../base/errors.ts';
import { type Lookup, lookUpImage } from '../registry/oci-client.ts';
import type { Reference } from '../registry/reference.ts';
import type { Registries } from '../registry/registries.ts';
import type { Offer } from './offered-secrets.ts';
import { failed, passed, undetermined } from './steps.ts';

const MAX_TIMEOUT_MS = 8000;

export interface RegistryVerdict {
  readonly result: PullCheckStatus['result'];
  readonly step: Step;
}

function unknown(reason: StepReason, message: string): RegistryVerdict {
  return { result: 'Unknown', step: undetermined('registry', reason, message) };
}

/** Tries each login in kubelet's order, or none if none matches. */
export async function askRegistry(
  registries: Registries,
  image: Reference,
  { logins, hasOthers }: Offer,
  deadlineMs: number,
): Promise<RegistryVerdict> {
  const { host } = image;
  const transport = registries.transportTo(host);
  if (!transport)
    return unknown(
      'RegistryNotNamed',
      `no administrator's resource names ${host}, so keyferry does not contact it; try a real pod`,
    );

  const timeoutMs = Math.min(deadlineMs, MAX_TIMEOUT_MS);
  const signal = AbortSignal.timeout(timeoutMs);
  const realmTransport = registries.realmTransportOf(host);
  const lookups: Lookup[] = [];
  for (const login of logins.length > 0 ? logins : [undefined]) {
    try {
      lookups.push(await lookUpImage(transport, image, login, { timeoutMs, signal, realmTransport }));
    } catch (error) {
      const cause = signal.aborted ? `no answer within ${timeoutMs / 1000} s` : messageOf(error);
      return unknown(
        'RegistryUnreachable',
        `${host} could not be checked: ${cause}; check that it is up, and that the operator can reach it`,
      );
    }
    if (lookups.at(-1)?.is === 'found')
      return {
        result: 'Pullable',
        step: passed(
          'registry',
          `${host} has the image, and serves it ${login ? 'with those credentials' : 'anonymously'}`,
        ),
      };
  }

  return evaluateRefusals(host, lookups, { logins, hasOthers });
}

function evaluateRefusals(
  host: string,
  lookups: readonly Lookup[],
  { logins, hasOthers }: Omit<Offer, 'steps'>,
): RegistryVerdict {
  if (lookups.some(({ is }) => is === 'blocked')) {
    const message = `${host} has the image, and its policy blocks the pull (HTTP 412); see the project's rules on vulnerabilities and signatures`;
    return { result: 'NotPullable', step: failed('registry', 'PolicyBlocked', message) };
  }
  if (lookups.some(({ is }) => is === 'throttled')) {
    const message = `${host} is up, and limits the rate of requests (HTTP 429); pulls may be slowed too, so try again later`;
    return unknown('RateLimited', message);
  }
  const isMissing = lookups.some(({ is }) => is === 'missing');
  const reason = isMissing ? 'ImageNotFound' : logins.length > 0 ? 'LoginRefused' : 'NoLogin';
  const refusal = isMissing
    ? `${host} has no such image; check its name and tag, or push it`
    : `${host} rejects ${logins.length > 0 ? "keyferry's credentials" : 'an anonymous pull'}; fix the failed steps above, or check the image name and this namespace's access to it`;
  return hasOthers
    ? unknown(reason, `${refusal}. The pod would also use a Secret that is not keyferry's`)
    : { result: 'NotPullable', step: failed('registry', reason, refusal) };
}
