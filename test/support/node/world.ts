import { afterAll, beforeAll, beforeEach, expect, onTestFailed } from 'vitest';
import { startAws } from '../aws/stand-in.ts';
import { recordUsage } from '../cluster/audit.ts';
import { credentialOf, inspect, namespaceOf } from '../operator/resources.ts';
import { synthesize } from '../operator/synth.ts';
import { connectToNode } from './connect.ts';
import { ROLE_ARN, synthesizeForNode } from './deploy.ts';

/** What `cdk8s synth` runs. The cdk8s command takes three times as long to start as the app takes to run. */
const runApp = async (scratch, config) => (await synthesize(scratch, config, 'dist')).output;

/**
 * Gives a test file of the node tier the AWS stand-in, a private `image` in ECR, and keyferry running in pods under
 * ROLE_ARN. An AWSECRCredential called `name` delivers a Secret of that name to the namespaces that start with it.
 * The node is shared, so keyferry and those namespaces go after the last test.
 * `withIssuers` adds the other issuers as `world.standIns`.
 */
export function useNodeWorld(
  name,
  { install = {}, resources = [], tokenLife, synth = runApp, applyFirst, withIssuers } = {},
) {
  const node = connectToNode();
  const world = { node, api: node.api, ...inspect(node.api) };

  world.install = async () => {
    await world.keyferry.install();
    await node.kubectl('wait', '--for=condition=Ready', `awsecrcredential/${name}`, '--timeout=90s');
  };

  /** An APIService with nobody behind it would keep every namespace from finishing. */
  world.expectNamespacesToDelete = async () => {
    await node.api.create(namespaceOf('unrelated'));
    await node.kubectl('delete', 'namespace', 'unrelated', '--timeout=90s');
    const namespaces = await node.api.list('/api/v1/namespaces');
    expect(namespaces.filter(({ status }) => status.phase !== 'Active')).toEqual([]);
  };

  beforeAll(async () => {
    world.aws = await startAws({ cluster: node, address: node.ip, tokenLife });
    world.ecr = await node.startEcr(world.aws);
    if (withIssuers) world.standIns = await node.startIssuers();
    world.image = `${world.ecr.host}/team/app:1`;
    await node.pushImage('team/app:1');
    await node.api.create(namespaceOf(name));
    world.keyferry = await synthesizeForNode(node, {
      aws: world.aws,
      install: {
        aws: { roleArn: ROLE_ARN },
        ...world.standIns?.install,
        ...(typeof install === 'function' ? install(node) : install),
      },
      resources: [credentialOf(name), ...resources],
      synth,
    });
    world.aws.addRole(ROLE_ARN, { trusts: [`system:serviceaccount:${world.keyferry.namespace}:keyferry`] });
    for (const object of world.keyferry.objects.filter(({ kind }) => kind === applyFirst)) {
      await node.kubectl('apply', '-f', '-', { input: JSON.stringify(object) });
    }
    await world.install();
  });

  beforeEach(() => onTestFailed(async () => console.log(await world.keyferry.log())));

  afterAll(async () => {
    try {
      const names = (await node.api.list('/api/v1/namespaces')).map(({ metadata }) => metadata.name);
      const ours = names.filter((other) => other === name || other.startsWith(`${name}-`));
      await node.kubectl('delete', 'namespace', ...ours, '--wait=false');
      await world.keyferry?.uninstall();
      recordUsage(node.auditLog);
    } finally {
      await world.standIns?.stop();
      await world.ecr?.stop();
      await world.aws?.stop();
    }
  });

  return world;
}
