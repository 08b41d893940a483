import { readdirSync } from 'node:fs';
import { stringify } from 'yaml';

export const synthesize = {
  title: 'Turn a keyferry.yaml into manifests, with npx cdk8s synth',
  async run(demo, { say }) {
    demo.manifests = await demo.stage.synthesize(demo.aws, demo.config);
    say(
      stringify(demo.manifests.config, (key, value) =>
        ['caBundle', 'trustedCAs'].includes(key) ? '-----BEGIN CERTIFICATE----- …' : value,
      ),
    );
    say(`That gave ${readdirSync(demo.manifests.output).join(' and ')}.`);
  },
};

export const install = {
  title: 'Apply them with kubectl, and wait for the operator',
  run: (demo, output) => demo.manifests.install(output),
};
