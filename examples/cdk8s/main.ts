// keyferry as part of a cdk8s app of your own. From a built checkout: node examples/cdk8s/main.ts
import { App, Chart } from 'cdk8s';
import { AwsEcrCredential, Keyferry, RegistryCredential } from 'keyferry';

const app = new App();

const operator = new Chart(app, 'keyferry', { labels: { team: 'platform' } });
new Keyferry(operator, 'operator', { aws: { roleArn: 'arn:aws:iam::111122223333:role/keyferry-pull' } });

const credentials = new Chart(app, 'credentials');
// cdk8s then numbers the files, so that the CRDs come first.
credentials.addDependency(operator);
for (const team of ['shop', 'search']) {
  new AwsEcrCredential(credentials, team, {
    metadata: { name: team },
    spec: {
      awsAccess: { region: 'eu-west-1', roleArn: `arn:aws:iam::111122223333:role/${team}-pull` },
      secretName: 'ecr-pull',
      namespaces: [team, `${team}-*`],
    },
  });
}

// One Secret for the registries that every team shares.
new RegistryCredential(credentials, 'shared', {
  metadata: { name: 'shared' },
  spec: {
    logins: [
      { registries: ['docker.io'], secretRef: { namespace: 'infra', name: 'docker-hub' }, verify: 'acme/base:1' },
      { registries: ['quay.io'], quay: { robot: 'acme+pull', audience: 'quay.io' } },
    ],
    secretName: 'shared-pull',
    namespaces: ['*'],
  },
});

app.synth();
