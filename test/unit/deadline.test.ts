import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { createServer } from 'node:http';
import { setImmediate as turn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test, vi } from 'vitest';
import { callAws } from '../../operator/aws/calls.ts';
import { listen } from '../support/net/listen.ts';

test("calls keep nothing in memory beside the signal of a leader's term, which ends the one under way", async () => {
  let isAnswering = true;
  const server = await listen(createServer((_, response) => isAnswering && response.end('<Answer/>')));
  onTestFinished(() => (vi.unstubAllEnvs(), server.stop()));
  vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${server.port}`);
  const [term, signals] = [new AbortController(), []];
  const call = () =>
    callAws({
      action: 'ask',
      region: 'eu-west-1',
      keys: { accessKeyId: 'id', secretAccessKey: 'secret' },
      timeoutMs: 3_600_000,
      signal: term.signal,
      client: STSClient,
      send: (client, options) => {
        signals.push(new WeakRef(options.abortSignal));
        return client.send(new GetCallerIdentityCommand({}), options);
      },
    });

  for (let count = 0; count < 30; count += 1) await call();

  await turn();
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  expect(signals.filter((signal) => signal.deref()).length).toBeLessThan(5);
  isAnswering = false;
  const hanging = call();
  term.abort();
  await expect(hanging).rejects.toMatchObject({ reason: 'AwsUnreachable' });
});
