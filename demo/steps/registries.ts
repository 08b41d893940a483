import assert from 'node:assert/strict';
import { namespaceOf } from '../../test/support/operator/resources.ts';
import { IMAGE } from './ecr.ts';

const NAME = 'everywhere';
const NAMESPACE = 'mixed';

export const prepareDockerHub = {
  title: 'Start a stand-in for Docker Hub, and store its login in a Secret',
  async run(demo, { say }) {
    const { hub, install, ca, env } = await demo.stage.startIssuers();
    demo.hub = { host: hub.host, ca, proxyUrl: env.HTTPS_PROXY };
    await demo.stage.cluster.api.create(hub.secret());
    say(hub.image);

    Object.assign(demo.config.install, install);
    demo.config.resources.push({
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'RegistryCredential',
      metadata: { name: NAME },
      spec: {
        logins: [
          { registries: [demo.ecr.host], aws: {} },
          { ...hub.login, verify: hub.image },
        ],
        secretName: 'pull',
        namespaces: [NAMESPACE],
      },
    });
  },
};

export const twoRegistries = {
  title: `Pull from ECR and from Docker Hub through one Secret, in the namespace ${NAMESPACE}`,
  async run(demo, { say, show }) {
    const { api, kubectl } = demo.stage.cluster;
    await api.create(namespaceOf(NAMESPACE));
    await kubectl('wait', '--for=jsonpath={.status.readyNamespaces}=1', `registrycredential/${NAME}`);
    await show('get', 'registrycredentials');
    say(`The Secret has logins for ${Object.keys(await demo.auths(NAMESPACE, 'pull')).join(' and ')}.`);

    for (const front of [demo.ecr, demo.hub]) {
      const { pulled, report } = await demo.stage.pull(front, IMAGE, NAMESPACE);
      assert.ok(pulled, report);
      say(`${front.host}: ${report}`);
    }
    assert.deepEqual(await demo.entries(NAMESPACE), ['pull'], 'the ServiceAccount lists another Secret');
    demo.suggestions.push(`kubectl describe registrycredential ${NAME}`);
  },
};
