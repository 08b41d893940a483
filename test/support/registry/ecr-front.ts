import { ACCOUNT, ecrHost, REGION, regionOfHost } from '../aws/names.ts';
import { basicCredentials, passThrough, refuse, startFront } from './front.ts';

const REFUSALS = {
  missing: { status: 401, code: 'UNAUTHORIZED', message: 'Not Authorized' },
  unknown: { status: 403, code: 'DENIED', message: 'Your Authorization Token is invalid.' },
  expired: {
    status: 403,
    code: 'DENIED',
    message: 'Your authorization token has expired. Reauthenticate and try again.',
  },
  forbidden: { status: 403, code: 'DENIED', message: 'User is not authorized to perform: ecr:BatchGetImage' },
  'other-region': { status: 400, code: 'DENIED', message: 'Your Authorization Token is invalid.' },
};

/**
 * Puts ECR's login in front of a registry, accepting the tokens of the AWS stand-in `aws`.
 * It answers for all of `hosts`. Called by its address, it acts as the first.
 */
export async function startEcrFront({
  aws,
  registry,
  hosts = [ecrHost(ACCOUNT, REGION)],
  address = '127.0.0.1',
  port = 0,
}) {
  const requests = [];
  const readers = new Map();

  function serve(request, response) {
    const host = hosts.find((name) => name === request.headers.host?.split(':')[0]) ?? hosts[0];
    const credentials = basicCredentials(request);
    const token = credentials?.username === 'AWS' ? aws.inspect(credentials.password) : undefined;
    const repository = /^\/v2\/(.+)\/(?:manifests|blobs|tags)\//.exec(request.url)?.[1];
    const outcome = credentials ? judge(token, regionOfHost(host), readers.get(repository)) : 'missing';
    requests.push({ method: request.method, host, path: request.url, principal: token?.principal, outcome });

    if (outcome === 'ok') return passThrough(registry, request, response);
    const challenge = { 'www-authenticate': `Basic realm="https://${host}/",service="ecr.amazonaws.com"` };
    refuse(response, REFUSALS[outcome], outcome === 'missing' ? challenge : {});
  }

  const front = await startFront(serve, { hosts, address, port });
  return {
    ...front,
    hosts,
    host: hosts[0],
    /** Where it really listens, as `address:port`. */
    endpoint: `${address}:${front.port}`,
    /** Every request so far. `outcome` is ok, missing, unknown, expired, other-region or forbidden. */
    requests,
    /** From now on, only these principals may use the repository. */
    restrict: (repository, principals) => void readers.set(repository, principals),
  };
}

function judge(token, region, readers) {
  if (!token) return 'unknown';
  if (token.region !== region) return 'other-region';
  if (!token.valid) return 'expired';
  return !readers || readers.includes(token.principal) ? 'ok' : 'forbidden';
}
