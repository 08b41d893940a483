// The control for the rest of this tier: a pull succeeds here only with a live credential.
import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { REGION } from '../support/aws/names.ts';
import { startAws } from '../support/aws/stand-in.ts';
import { connectToNode } from '../support/node/connect.ts';

const namespace = 'without-keyferry';
const node = connectToNode();
let aws, ecr, image;

beforeAll(async () => {
  aws = await startAws();
  ecr = await node.startEcr(aws);
  image = `${ecr.host}/team/app:1`;
  await node.pushImage('team/app:1');
  await node.api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
});

afterAll(async () => {
  await node.api.delete(`/api/v1/namespaces/${namespace}`);
  await ecr.stop();
  await aws.stop();
});

/** What people do by hand: get a token, and put it in a Secret. */
async function createPullSecret(name, credentials) {
  const client = new ECRClient({ endpoint: aws.url, region: REGION, credentials });
  const { authorizationData } = await client.send(new GetAuthorizationTokenCommand());
  const [{ authorizationToken, expiresAt }] = authorizationData;
  await node.api.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
    type: 'kubernetes.io/dockerconfigjson',
    stringData: { '.dockerconfigjson': JSON.stringify({ auths: { [ecr.host]: { auth: authorizationToken } } }) },
  });
  return expiresAt.getTime();
}

test('a pod with no credential is refused its image', async () => {
  expect(await node.runPod(image, { namespace })).toMatchObject({
    outcome: 'refused',
    message: expect.stringMatching(/401 Unauthorized|no basic auth credentials/),
  });
});

test('a hand-made Secret works until its token expires', async () => {
  const expiresAt = await createPullSecret('by-hand', aws.addUser());
  const options = { namespace, spec: { imagePullSecrets: [{ name: 'by-hand' }] } };
  expect(await node.runPod(image, options)).toMatchObject({ outcome: 'running' });

  // The stand-ins use this process's clock. A token short enough to wait for could expire before the first pull.
  vi.useFakeTimers({ toFake: ['Date'], now: expiresAt + 1000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  expect(await node.runPod(image, options)).toMatchObject({
    outcome: 'refused',
    message: expect.stringContaining('403 Forbidden'),
  });
  expect(ecr.requests.map(({ outcome }) => outcome)).toContain('expired');
});
