import assert from 'node:assert/strict';
import {
  accessSecretOf,
  inspectHarbor,
  projectOf,
  serverOf,
  tenantOf,
} from '../../test/support/operator/harbor-resources.ts';
import { waitFor } from '../../test/support/wait.ts';

export const HARBOR_NAMESPACE = 'shop';

export const prepareHarbor = {
  title: 'Start a stand-in for Harbor',
  async run(demo, { say }) {
    demo.harbor = await demo.stage.startHarbor();
    await demo.stage.cluster.api.create(accessSecretOf('main', demo.harbor.addSystemRobot()));
    demo.config.install.features.harbor = true;
    demo.config.install.clusterId = 'demo';
    demo.config.resources.push(serverOf('main', demo.harbor));
    say(demo.harbor.url);
  },
};

export const harborPull = {
  title: `Point the namespace ${HARBOR_NAMESPACE} at Harbor, and pull from its new project`,
  async run(demo, { say, show }) {
    const { api } = demo.stage.cluster;
    await api.create(tenantOf(HARBOR_NAMESPACE, { 'secret-issuer': 'main', project: '*' }));
    await waitFor('its robot', () => inspectHarbor(api).login(HARBOR_NAMESPACE, 'main'));
    await waitFor('its ServiceAccount', async () => (await demo.entries(HARBOR_NAMESPACE))?.includes('harbor-main'));
    const image = `${projectOf(demo.harbor, HARBOR_NAMESPACE)}/app:1`;
    await demo.stage.pushImage(image);

    const { pulled, report } = await demo.stage.pull(demo.harbor, image, HARBOR_NAMESPACE);
    assert.ok(pulled, report);
    say(`keyferry made the project and a robot. ${report}`);
    await show('get', 'pullsecretbindings', '-n', HARBOR_NAMESPACE);
  },
};
