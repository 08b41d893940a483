import { startAws } from '../support/aws/stand-in.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { credentialOf, inspect, keysOf, namespaceOf } from '../support/operator/resources.ts';
import { patiently } from './measure.ts';

/** Runs `work` with keyferry installed, but not started, beside the AWS stand-in. */
export async function withOperator(cluster, install, work) {
  const { api } = cluster;
  const aws = await startAws({ cluster });
  const keyferry = await installKeyferry(cluster, { install, env: { AWS_ENDPOINT_URL: aws.url } });
  const view = inspect(api);

  /** Makes a namespace and a Ready credential of this name. */
  async function deliver(name, spec) {
    await api.create(namespaceOf(name));
    await api.create(credentialOf(name, keysOf(aws.addUser()), spec));
    await patiently('the first delivery', async () => (await view.ready(name))?.status === 'True');
  }

  try {
    await work({ cluster, api, aws, keyferry, deliver, ...view });
  } finally {
    await keyferry.stop();
    await aws.stop();
  }
}
