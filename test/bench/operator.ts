import { startAws } from '../support/aws/stand-in.ts';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { startIssuers } from '../support/issuers/stand-ins.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { accountOf, credentialOf, inspect, keysOf, namespaceOf } from '../support/operator/resources.ts';
import { forEachAtOnce, patiently, untilIdle } from './measure.ts';
import { options } from './options.ts';
import { report } from './report.ts';

/** Less the node agent, which is a program of its own. */
export const EVERY_FEATURE = { features: { ...ALL_FEATURES, nodeTrust: false }, clusterId: 'bench' };
/** Marks the namespaces of `addNamespaces`. */
export const TEAM_LABELS = { team: 'true' };

/** Only a suite that asks for them pays for the controller manager and the audit log. */
export const startCluster = ({ withControllers = false, withAudit = false } = {}) =>
  startControlPlane({ withControllers, withAudit, isLean: !withControllers });

/**
 * Runs `work` on a new cluster that has keyferry installed, but not started, beside the AWS stand-in.
 * `withIssuers` adds the other issuers. Whatever is given to `own` is stopped at the end. An error ends the process
 * instead, and with it every program that it started.
 */
export async function withOperator({ install = {}, withIssuers = false, ...controlPlane }, work) {
  const stack = new AsyncDisposableStack();
  const own = (server) => stack.adopt(server, () => server.stop());
  const cluster = own(await startCluster(controlPlane));
  const aws = own(await startAws({ cluster }));
  const issuers = withIssuers ? own(await startIssuers({ cluster })) : undefined;
  const env = { AWS_ENDPOINT_URL: aws.url, NO_PROXY: '127.0.0.1' };
  const keyferry = own(await installKeyferry(cluster, { install: { ...issuers?.install, ...install }, env }));
  const [container] = keyferry.objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
  const nodeOptions = nodeOptionsOf(container);
  const { api } = cluster;
  const view = inspect(api);
  const settle = () => Promise.all([...keyferry.replicas].map(untilIdle));

  /** A replica that crashes ends the suite there and then, whatever it is waiting for. */
  async function startReplica(how = {}) {
    const replica = await keyferry.start({ ...how, env: { NODE_OPTIONS: nodeOptions, ...how.env } });
    void replica.exited.then((outcome) => {
      if (outcome !== 0 && !stack.disposed) throw new Error(`a replica ended with ${outcome}: ${lastWords(replica)}`);
    });
    return replica;
  }

  /** Returns the leader. */
  async function start(replicas = 1) {
    for (let count = 0; count < replicas; count += 1) await startReplica();
    return keyferry.leader();
  }

  /** Replaces the replicas with one new leader, and returns that once it is idle. */
  async function restart() {
    await keyferry.stopAll();
    const leader = await start();
    await untilIdle(leader);
    return leader;
  }

  /** Each gets its default account, from the controller manager if one runs. */
  async function addNamespaces(names) {
    await forEachAtOnce(names, async (name) => {
      await api.create(namespaceOf(name, TEAM_LABELS));
      if (!controlPlane.withControllers) await api.create(accountOf(name, 'default'));
    });
    if (controlPlane.withControllers)
      await forEachAtOnce(names, (name) => patiently('an account', () => view.entries(name)));
  }

  /** Makes a namespace and a Ready credential of this name. */
  async function deliver(name, spec) {
    await api.create(namespaceOf(name));
    await api.create(credentialOf(name, keysOf(aws.addUser()), spec));
    await patiently('the first delivery', async () => (await view.ready(name))?.status === 'True');
  }

  const actions = { own, start, startReplica, restart, settle, addNamespaces, deliver };
  const result = await work({ cluster, api, aws, issuers, keyferry, container, nodeOptions, ...actions, ...view });
  const losses = keyferry.log().split('"lost the Lease"').length - 1;
  if (losses > 0) report('Losses of the Lease', { value: losses, budget: 0 });
  await stack.disposeAsync();
  return result;
}

/** The manifests' own. Of two heap limits, Node takes the last. */
function nodeOptionsOf({ env }) {
  const { value } = env.find(({ name }) => name === 'NODE_OPTIONS');
  return options.heap ? `${value} --max-old-space-size=${options.heap}` : value;
}

/** V8 follows its reason with a long native stack. */
function lastWords(replica) {
  const lines = replica.log().trimEnd().split('\n');
  return lines.find((line) => line.startsWith('FATAL ERROR')) ?? lines.slice(-10).join('\n');
}
