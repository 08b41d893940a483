import { waitFor } from '../../test/support/wait.ts';
import { NAMESPACE, pull, SECRET } from './ecr.ts';

export const renewal = {
  title: 'Renewal: outlive the first token, and pull again',
  async run(demo, output) {
    const secondsLeft = () => Math.round((demo.aws.inspect(demo.firstPassword).expiresAt - Date.now()) / 1000);

    await waitFor('a new token', async () => (await demo.password(NAMESPACE, SECRET)) !== demo.firstPassword);
    output.say(`keyferry has put a new token in the Secret. The first has ${Math.max(0, secondsLeft())} s left.`);
    await output.show('get', 'pullcredentials', '-n', NAMESPACE);

    await waitFor('the first token to expire', () => !demo.aws.inspect(demo.firstPassword).valid);
    output.say('The first token has expired.');
    await pull.run(demo, output);
  },
};
