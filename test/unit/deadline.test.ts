import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { createServer } from 'node:http';
import { queryObjects } from 'node:v8';
import { expect, onTestFinished, test, vi } from 'vitest';
import { callAws } from '../../operator/aws/calls.ts';
import { listen } from '../support/net/listen.ts';

test("calls keep nothing in memory beside the signal of a leader's term, which ends the one under way", async () => {
  let isAnswering = true;
  const server = await listen(createServer((_, response) => isAnswering && response.end('<Answer/>')));
  onTestFinished(() => (vi.unstubAllEnvs(), server.stop()));
  vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${server.port}`);
  const term = new AbortController();
  const call = () =>
    callAws({
      action: 'ask',
      region: 'eu-west-1',
      keys: { accessKeyId: 'id', secretAccessKey: 'secret' },
      timeoutMs: 3_600_000,
      signal: term.signal,
      client: STSClient,
      send: (client, options) => client.send(new GetCallerIdentityCommand({}), options),
    });
  await call();
  const before = queryObjects(AbortSignal);

  for (let count = 0; count < 30; count += 1) await call();

  expect(queryObjects(AbortSignal) - before).toBeLessThan(10);
  isAnswering = false;
  const hanging = call();
  term.abort();
  await expect(hanging).rejects.toMatchObject({ reason: 'AwsUnreachable' });
});
