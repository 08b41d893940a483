import { DOCKER_HUB } from '../../api/registry-hosts.ts';
import { messageOf } from '../../base/errors.ts';
import { loginsFor } from '../../registry/logins.ts';
import { type Lookup, lookUpImage } from '../../registry/oci-client.ts';
import { parseReference } from '../../registry/reference.ts';
import { registryOriginOf, transportFor } from '../../registry/transport.ts';
import type { CheckResult, Verification } from './issuer.ts';

const IS_PUBLIC = 'the registry serves it with no login; choose a private image';

/** Tries a login on one image. Undefined if that is no reference. `realmTransport` may throw to refuse a token realm. */
export function verificationOf(text: string, realmTransport = transportFor): Verification | undefined {
  const image = parseReference(text);
  return (
    image && {
      image: text,
      choose: (logins) => loginsFor(image, logins)[0],
      async check(login, call) {
        try {
          const transport = transportFor(new URL(registryOriginOf(image.host)));
          const options = { ...call, followsRedirects: false, realmTransport };
          const lookup = await lookUpImage(transport, image, login, options);
          // Some token services, such as Harbor's, take a wrong login for none. Docker Hub's refuses it.
          if (lookup.is !== 'found' || image.host === DOCKER_HUB) return resultOf(lookup);
          const anonymous = await lookUpImage(transport, image, undefined, options).catch(() => undefined);
          return anonymous?.is === 'found' ? { result: 'passed', cause: IS_PUBLIC } : { result: 'passed' };
        } catch (error) {
          return { result: 'unproven', cause: messageOf(error) };
        }
      },
    }
  );
}

/** Only a 401 or a 403 is about the login. */
function resultOf(lookup: Lookup): CheckResult {
  switch (lookup.is) {
    case 'found':
      return { result: 'passed' };
    case 'refused':
      return { result: lookup.status === 400 ? 'unproven' : 'refused', cause: `HTTP ${lookup.status}` };
    case 'missing':
      return { result: 'unproven', cause: 'the registry has no such image (HTTP 404)' };
    case 'blocked':
      return { result: 'unproven', cause: "the registry's policy blocks that image (HTTP 412)" };
    case 'throttled':
      return { result: 'unproven', cause: 'the registry limits the rate of requests (HTTP 429)' };
  }
}
