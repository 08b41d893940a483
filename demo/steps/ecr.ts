import assert from 'node:assert/strict';
import { startAws } from '../../test/support/aws/stand-in.ts';
import { OPERATOR_SUBJECT, ROLE_ARN } from '../../test/support/node/deploy.ts';
import { credentialOf, namespaceOf } from '../../test/support/operator/resources.ts';
import { waitFor } from '../../test/support/wait.ts';

const CREDENTIAL = 'demo';
export const SECRET = 'ecr-pull';
export const NAMESPACE = 'team-a';
export const IMAGE = 'team/app:1';

// The first is short enough to wait out. Later ones leave time to look around.
const FIRST_TOKEN_SECONDS = 20;
const LATER_TOKEN_SECONDS = 600;

export const prepareEcr = {
  title: 'Start stand-ins for AWS and ECR, and push a private image',
  async run(demo, { say }) {
    const { cluster, address } = demo.stage;
    demo.aws = await startAws({ cluster, address, tokenLife: FIRST_TOKEN_SECONDS * 1000 });
    demo.aws.addRole(ROLE_ARN, { trusts: [OPERATOR_SUBJECT] });
    demo.ecr = await demo.stage.startEcr(demo.aws);
    await demo.stage.pushImage(IMAGE);
    say(`${demo.ecr.host}/${IMAGE}`);

    demo.config.install.aws = { roleArn: ROLE_ARN };
    demo.config.resources.push(credentialOf(CREDENTIAL, {}, { secretName: SECRET, namespaces: ['team-*'] }));
  },
};

export const deliver = {
  title: `Create the namespace ${NAMESPACE}, and see its pull Secret arrive`,
  async run(demo, { say, show }) {
    const { api, kubectl } = demo.stage.cluster;
    await api.create(namespaceOf(NAMESPACE));
    demo.firstPassword = await waitFor('the pull Secret', () => demo.password(NAMESPACE, SECRET));
    demo.aws.setTokenLife(LATER_TOKEN_SECONDS * 1000);

    await kubectl('wait', '--for=jsonpath={.status.readyNamespaces}=1', `awsecrcredential/${CREDENTIAL}`);
    await show('get', 'awsecrcredentials');
    await show('get', 'pullcredentials', '-n', NAMESPACE);
    say(`This token lives ${FIRST_TOKEN_SECONDS} seconds, where ECR's live 12 hours.`);
    demo.suggestions.push(
      'kubectl get awsecrcredentials',
      'kubectl create namespace team-b',
      'kubectl get pullcredentials -A',
    );
  },
};

export const pull = {
  title: `Pull the private image in ${NAMESPACE}`,
  async run(demo, { say }) {
    const { pulled, report } = await demo.stage.pull(demo.ecr, IMAGE, NAMESPACE);
    assert.ok(pulled, report);
    say(report);
  },
};

export const refusal = {
  title: 'Try the same in a namespace that is not selected',
  async run(demo, { say }) {
    await demo.stage.cluster.api.create(namespaceOf('outsider'));
    const { pulled, report } = await demo.stage.pull(demo.ecr, IMAGE, 'outsider');
    assert.ok(!pulled, report);
    assert.match(report, /401|no basic auth credentials|UNAUTHORIZED/);
    say(report);
  },
};
