import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { connectToCluster } from '../cluster/connect.ts';
import { startHarbor } from '../harbor/stand-in.ts';
import { startIssuers } from '../issuers/stand-ins.ts';
import { writeInto } from '../process/scratch.ts';
import { startEcrFront } from '../registry/ecr-front.ts';
import { busyboxImage } from '../registry/images.ts';
import { pushImage } from '../registry/push.ts';
import { certsDirectory, descriptionFile, NODE_DIR_VARIABLE, NODE_IP } from './layout.ts';
import { runPod, waitForPull } from './pods.ts';

/** A cluster handle with a node's extras, for a test file of the node tier or a script after `rerunInsideNode()`. */
export function connectToNode() {
  const dir = process.env[NODE_DIR_VARIABLE];
  if (!dir) throw new Error("not inside a node's namespaces: put the test in test/node, or call rerunInsideNode()");
  const { access, registry } = JSON.parse(readFileSync(descriptionFile(dir), 'utf8'));
  const cluster = connectToCluster(access);
  const certsDir = certsDirectory(dir);

  /** For containerd and for this process. Pods have no DNS, and use `ip`. */
  const addHost = (name, address = NODE_IP) => appendFileSync('/etc/hosts', `${address} ${name}\n`);
  /** `host` is written as in an image's name, with its port if it has one. */
  const trustRegistry = (host, ca) => void writeInto(certsDir, `${host}/ca.crt`, ca);

  return {
    ...cluster,
    /** Where a stand-in listens if pods are to reach it. */
    ip: NODE_IP,
    registry,
    certsDir,
    /** Put before a command, this lets root reach the cluster from another terminal. */
    enterNetwork: ['nsenter', `--target=${process.env.KEYFERRY_NODE_PID}`, '--net'],

    /** SIGUSR2 to `boot` restarts the API server. */
    pids: () => JSON.parse(readFileSync(descriptionFile(dir), 'utf8')).pids,
    addHost,
    trustRegistry,
    /** Pushes `team/app:1`, by default as an image that sleeps. Every front serves it. */
    pushImage: (name, contents = busyboxImage()) => pushImage(registry, name, contents),
    runPod: (image, options = {}) => runPod(cluster.api, image, options),
    waitForPull: (podPath) => waitForPull(cluster.api, podPath),

    /** An ECR front on port 443, which containerd finds by name and trusts. One can run at a time. */
    async startEcr(aws, { hosts } = {}) {
      const front = await startEcrFront({ aws, registry, hosts, address: NODE_IP, port: 443 });
      for (const host of front.hosts) {
        addHost(host);
        trustRegistry(host, front.ca);
      }
      return front;
    },

    /**
     * A Harbor on port 443, or beside another front with `port: 0`. Its `host` is the node's address, which pods can
     * use too. Given a name as `host`, containerd and this process find it by that, and pods use `endpoint`.
     */
    async startHarbor({ trusted = true, ...options } = {}) {
      const harbor = await startHarbor({ registry, address: NODE_IP, port: 443, ...options });
      if ('host' in options) addHost(options.host);
      if (trusted) trustRegistry(harbor.host, harbor.ca);
      return harbor;
    },

    /** The other issuers and their registries. containerd finds them by name, and the operator through their proxy. */
    async startIssuers() {
      const address = '127.0.0.2';
      const issuers = await startIssuers({ cluster, registry, address, port: 443, proxyAddress: NODE_IP });
      for (const host of issuers.hosts) addHost(host, address);
      for (const host of [...issuers.hosts, issuers.hub.host]) trustRegistry(host, issuers.ca);
      const env = { ...issuers.install.env, NO_PROXY: '10.0.0.0/8' };

      function stop() {
        const lines = readFileSync('/etc/hosts', 'utf8').split('\n');
        writeFileSync('/etc/hosts', lines.filter((line) => !line.startsWith(`${address} `)).join('\n'));
        return issuers.stop();
      }
      return { ...issuers, install: { ...issuers.install, env }, stop };
    },

    /** Lets a script end. The node itself is ended by whoever started it. */
    close: () => cluster.api.close(),
  };
}
