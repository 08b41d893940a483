import { namespacesWithoutWebhooks } from '../../operator/api/declaration.ts';
import { objectName } from '../../operator/api/fields.ts';
import { DEFAULT_NAMESPACE, LABELS } from '../../operator/api/names.ts';
import { parseReference, type Reference } from '../../operator/registry/reference.ts';
import { FixCommands } from './commands.ts';
import { attaches, type PullCause, isOutdated, loginIndexOf, type PullFacts, providerFailureOf } from './diagnosis.ts';
import { faultOf } from './kubelet-errors.ts';
import { type Provider, PROVIDER_KINDS } from './providers.ts';
import type { SecretSummary } from './secrets.ts';

/** `message` and `fix` name no pod or namespace, so that pods with the same cause have the same words. */
export interface Explanation {
  readonly message: string;
  readonly fix: string;
  readonly commands: readonly string[];
  /** The feature that would have spared this pod. */
  readonly feature?: 'podSecrets' | 'podRescue' | undefined;
}

interface FixContext {
  readonly facts: PullFacts;
  readonly image: Reference;
  readonly host: string;
  readonly run: FixCommands;
}

type Explainers = {
  readonly [Reason in PullCause['reason']]: (context: FixContext & PullCause & { reason: Reason }) => Explanation;
};

const STATIC_POD = '# A static pod changes with its file on the node, and pulls only with a login that the node has.';
const NO_IMAGE: Reference = { host: '', path: '', tag: undefined, digest: undefined, hasHost: false };

const EXPLAINERS: Explainers = {
  InvalidImageName: ({ run }) => ({
    message: "The image's name is not valid.",
    fix: 'Write it as host/path:tag, with the path in lower case. CRI-O may need the host.',
    commands: run.setImage(),
  }),
  NeverPull: ({ run }) => ({
    message: 'The node does not have the image, and imagePullPolicy is Never.',
    fix: 'Change imagePullPolicy, so that the pod can pull.',
    commands: run.allowPull(),
  }),
  ImageNotFound: ({ host, run }) => ({
    message: `${host} has no such image or tag.`,
    fix: 'Use an image that exists, or push this one.',
    commands: run.setImage(),
  }),
  WrongPlatform: ({ run }) => ({
    message: "The image is not built for the node's platform.",
    fix: "Use an image that is built for the node's architecture.",
    commands: run.setImage(),
  }),
  RegistryUnreachable: ({ host, run }) => ({
    message: `The node gets no answer from ${host}.`,
    fix: "Start the registry, or fix the node's DNS, proxy or firewall, as kubelet's error says.",
    commands: run.retry(),
  }),
  UntrustedCertificate: ({ host, run }) => ({
    message: `The node does not trust the certificate of ${host}.`,
    fix:
      `Serve HTTPS with a valid certificate for that name, and put its CA into /etc/containerd/certs.d/${host}/ca.crt ` +
      'on each node. CRI-O reads /etc/containers/certs.d. For a Harbor, features.nodeTrust does it.',
    commands: run.retry(),
  }),
  RateLimited: ({ host, run }) => ({
    message: `Pulls from ${host} are over a rate limit.`,
    fix: "Wait until the limit lifts, or raise it: the registry's, or kubelet's registryPullQPS.",
    commands: run.retry(),
  }),
  PolicyBlocked: ({ host, run }) => ({
    message: `A policy on vulnerabilities or signatures blocks the image from ${host}.`,
    fix: 'Use an image that the policy allows, or scan and sign this one.',
    commands: run.setImage(),
  }),
  NoLogin: (context) => {
    const isBlind = PROVIDER_KINDS.some(({ kind }) => context.facts.unseen.has(kind));
    return {
      message: `${context.host} rejects an anonymous pull, and nothing ${isBlind ? 'that you may see ' : ''}has credentials for this image.`,
      fix: "If the image's name is right, give the pod a pull Secret. A RegistryCredential does that for many namespaces.",
      commands: addLogin(context),
    };
  },
  SecretMissing: (context) => {
    const { secret, facts, host, run } = context;
    const { namespace } = facts.pull;
    // The API server lets a pod list any text, and people paste logins there.
    if (!objectName.safeParse(secret.name).success)
      return {
        message: `An entry of the pod's imagePullSecrets is not a valid Secret name, and the pod has no credentials for ${host}.`,
        fix: 'Give the pod a pull Secret.',
        commands: addLogin(context),
      };
    return {
      message: `The pod lists the Secret ${secret.name}, which does not exist, and has no credentials for ${host}.`,
      fix: 'Create the Secret.',
      commands: [run.createSecret({ namespace, name: secret.name }, host), ...run.retry()],
    };
  },
  SecretWrongType: (context) => ({
    message: `kubelet ignores the Secret ${context.secret.name}, as its type is not kubernetes.io/dockerconfigjson.`,
    fix: "A Secret's type cannot change, so give the pod another.",
    commands: addLogin(context),
  }),
  SecretMalformed: ({ secret, run }) => ({
    message: `kubelet cannot parse the Secret ${secret.name}, and so uses none of the pod's Secrets.`,
    fix: 'Recreate the Secret. Each auth in it must be user:password in base64.',
    commands: [run.replaceLogin(secret), ...run.retry()],
  }),
  SecretNotListed: ({ secret, host, run }) => ({
    message: `The Secret ${secret.name} has credentials for ${host}, but neither the pod nor its ServiceAccount lists it.`,
    fix: 'Add it to imagePullSecrets.',
    commands: run.give(secret.name),
  }),
  OwnPullSecrets: ({ secret, facts, host, run }) => ({
    message: `The pod sets its own imagePullSecrets, which override its ServiceAccount's and lack ${secret.name}, the Secret for ${host}.`,
    fix: 'Add it to that list. In a Helm chart, that is usually the value imagePullSecrets or global.imagePullSecrets.',
    commands: run.give(secret.name),
    feature: facts.account?.pullSecrets.includes(secret.name) ? ifOff('podSecrets', facts, secret) : undefined,
  }),
  PodOlderThanEntry: ({ secret, facts, run }) => ({
    message: `The pod was created before its ServiceAccount listed ${secret.name}, and a pod's imagePullSecrets cannot change.`,
    fix: 'Recreate the pod.',
    commands: run.recreate(),
    feature: facts.pull.isRescuable ? ifOff('podRescue', facts, secret) : undefined,
  }),
  AccountOptedOut: ({ secret, provider, facts, run }) => ({
    message: `The ServiceAccount does not get ${secret.name}, as it has the label ${LABELS.attach}: disabled.`,
    fix: 'Remove the label, and recreate the pod.',
    commands: [run.optIn(), ...run.give(secret.name, provider !== undefined && attaches(provider, facts))],
  }),
  AccountNotSelected: ({ secret, provider, run }) => ({
    message: `${sourceOf(secret)} delivers ${secret.name} to the namespace, but does not select the pod's ServiceAccount.`,
    fix: 'Add the Secret to the ServiceAccount, and recreate the pod.',
    commands: provider ? [run.selectAccount(provider), ...run.give(secret.name, true)] : run.give(secret.name),
  }),
  NamespaceNotSelected: ({ provider, host, run }) => ({
    message: `${titleOf(provider)} has credentials for ${host}, but does not select the pod's namespace.`,
    fix: provider.selection
      ? 'If the namespace should have those credentials, select it.'
      : "Assign the namespace to that server. The credentials cover the namespace's own project and the proxy caches.",
    commands: run.selectNamespace(provider),
  }),
  CredentialNotReady: (context) => ({
    message: `${titleOf(context.provider)} has not delivered valid credentials for ${context.host}.`,
    ...fixProvider(context, context.provider),
  }),
  LoginExpired: (context) => ({
    message: `The credentials for ${context.host} from ${sourceOf(context.secret)} have expired.`,
    ...fixProvider(context, context.provider),
  }),
  LoginRefused: (context) => {
    const { secret, provider, facts, host, run } = context;
    const message = `${host} rejects the credentials in the Secret ${secret.name}.`;
    if (isOutdated(facts, secret)) {
      const fix = 'That Secret has changed since kubelet tried. It tries again within 5 minutes.';
      return { message, fix, commands: run.retry() };
    }
    const fix = "If the image's name is right, replace the credentials with ones that can pull it";
    if (!secret.source) return { message, fix: `${fix}.`, commands: [run.replaceLogin(secret), ...run.retry()] };
    return {
      message,
      fix: `${fix}: correct the source or the permissions of ${sourceOf(secret)}, then renew it.`,
      commands: provider ? [run.onResource('keyferry', 'renew', provider), ...run.retry()] : [],
    };
  },
  Unexplained: ({ facts, host, run }) =>
    faultOf(facts.pull.error)
      ? {
          message: `The pod has no working credentials for ${host}, and the objects that you can read do not show why.`,
          fix: 'Ask someone who can read Secrets and ServiceAccounts to check the pod.',
          commands: [run.askOperator()],
        }
      : {
          message: "kubelet's error is gone, or is not one that keyferry knows.",
          fix: "Read the pod's Events, and the node's log.",
          commands: [run.describe()],
        },
};

/** `flags` go into every command. */
export function explain(diagnosis: PullCause, facts: PullFacts, flags: readonly string[] = []): Explanation {
  const image = parseReference(facts.pull.image) ?? NO_IMAGE;
  const explainer = EXPLAINERS[diagnosis.reason] as (context: FixContext & PullCause) => Explanation;
  const explanation = explainer({ ...diagnosis, facts, image, host: image.host, run: new FixCommands(facts, flags) });
  // The API server only mirrors such a pod.
  return facts.pull.workload?.kind === 'Node' ? { ...explanation, commands: [STATIC_POD] } : explanation;
}

function addLogin({ facts: { pull, secrets }, host, run }: FixContext): string[] {
  let name = `pull-${host.toLowerCase().replaceAll(/[^a-z0-9]+/g, '-')}`.replace(/-$/, '');
  while (secrets.has(name) && secrets.get(name)?.is !== 'missing') name += '-2';
  return [run.createSecret({ namespace: pull.namespace, name }, host), ...run.give(name)];
}

/** For a resource that has delivered no valid login. */
function fixProvider(
  { facts, image, host, run }: FixContext,
  provider: Provider | undefined,
): Pick<Explanation, 'fix' | 'commands'> {
  if (!provider) return { fix: 'Ask an administrator to run keyferry status.', commands: [run.status()] };
  const failure = providerFailureOf(provider, facts.pull.namespace, image);
  const renew = [run.onResource('keyferry', 'renew', provider), ...run.giveFrom(provider)];
  if (!failure) return { fix: 'Its status shows no failure for this namespace, so force a renewal.', commands: renew };
  const { reason, message } = failure;
  if (reason === 'Suspended')
    return {
      fix: 'It is suspended, so resume it.',
      commands: [run.onResource('keyferry', 'resume', provider), ...renew],
    };
  const source = reason === 'SourceMissing' ? provider.sources[loginIndexOf(provider, image)] : undefined;
  return {
    fix: `Fix the failure in its status (${reason}): ${message}`,
    commands: source ? [run.createSecret(source, host), ...renew] : renew,
  };
}

/** Both features act only for keyferry's Secrets. */
function ifOff(
  feature: NonNullable<Explanation['feature']>,
  { operator, pull }: PullFacts,
  { source }: SecretSummary,
): Explanation['feature'] {
  const isExempt =
    feature === 'podSecrets' &&
    namespacesWithoutWebhooks(operator.namespace ?? DEFAULT_NAMESPACE).includes(pull.namespace);
  return source && !isExempt && !operator.features?.includes(feature) ? feature : undefined;
}

function titleOf({ row }: Provider): string {
  return `${row.kind} ${row.name}`;
}

function sourceOf({ source }: SecretSummary): string {
  return `${source?.kind} ${source?.name}`;
}
