// The lines of a fix, for a POSIX shell. What only the user knows is a variable, and a step that is no command a comment.
// An interactive zsh runs comments too, so none may hold an apostrophe or a tenant's free text.
import { HARBOR_ANNOTATIONS } from '../../operator/api/harbor-syntax.ts';
import { LABELS } from '../../operator/api/names.ts';
import type { Ref } from '../../operator/model/objects.ts';
import { globMatcher } from '../../operator/model/selectors.ts';
import { dockerConfigKeyFor } from '../../operator/registry/docker-config.ts';
import { attaches, hasOwnList, type PullFacts } from './diagnosis.ts';
import { type Provider, PROVIDER_KINDS } from './providers.ts';
import type { SecretSummary } from './secrets.ts';

/** These replace a pod that is stuck when their template changes. */
const ROLLING_KINDS = ['Deployment', 'DaemonSet'];
const TEMPLATE_KINDS = [...ROLLING_KINDS, 'StatefulSet', 'ReplicaSet', 'ReplicationController'];
const LOGIN = '--docker-username="${REGISTRY_USER:?}" --docker-password="${REGISTRY_PASSWORD:?}"';

function shellWord(text: string): string {
  return /^[-\w=:,./@]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

function resourceOf({ row }: Provider): string {
  return `${PROVIDER_KINDS.find(({ kind }) => kind === row.kind)?.shortNames[0]}/${row.name}`;
}

function jsonPatch(...operations: object[]): string[] {
  return ['--type=json', '-p', JSON.stringify(operations)];
}

function append(path: string, value: unknown): string[] {
  return jsonPatch({ op: 'add', path: `${path}/-`, value });
}

export class FixCommands {
  readonly #facts: PullFacts;
  /** Those that chose the cluster, so that no command goes to another. */
  readonly #flags: readonly string[];

  constructor(facts: PullFacts, flags: readonly string[]) {
    this.#facts = facts;
    this.#flags = flags;
  }

  /** Skips kubelet's back-off, where that costs nothing. */
  retry(): string[] {
    const { hasStarted, workload } = this.#facts.pull;
    return hasStarted || (workload && !TEMPLATE_KINDS.includes(workload.kind)) ? [] : this.#replacePod({});
  }

  recreate(): string[] {
    // Without its list, the new pod takes its account's.
    return this.#replacePod({ imagePullSecrets: null });
  }

  setImage(): string[] {
    const { workload, pod, field, name } = this.#facts.pull;
    if (field === 'volumes') return [`# Correct the image of the volume ${name}, and create pod ${pod} again.`];
    const set = (target: string): string => `${this.#here('set', 'image', target)} ${shellWord(name)}="\${IMAGE:?}"`;
    if (workload && TEMPLATE_KINDS.includes(workload.kind)) return this.#inTemplate(set);
    return [set(`pod/${pod}`), ...(workload ? [`# Do the same in the manifest of ${this.#owner}.`] : [])];
  }

  allowPull(): string[] {
    const { field, name } = this.#facts.pull;
    const policy =
      field === 'volumes' ? { image: { pullPolicy: 'IfNotPresent' } } : { imagePullPolicy: 'IfNotPresent' };
    return this.#editPod({ [field]: [{ name, ...policy }] });
  }

  createSecret({ namespace, name }: Ref, registry: string): string {
    const words = ['create', 'secret', 'docker-registry', name, `--docker-server=${dockerConfigKeyFor(registry)}`];
    return `${this.#command('kubectl', namespace, words)} ${LOGIN}`;
  }

  /** A Secret that has other registries' logins is edited, so that none is lost. */
  replaceLogin({ name, registries: [registry, ...others], isLegacy }: SecretSummary): string {
    if (registry === undefined || others.length > 0 || isLegacy) return this.#here('edit', `secret/${name}`);
    const created = this.createSecret({ namespace: this.#facts.pull.namespace, name }, registry);
    return `${created} --dry-run=client -o json | ${this.#here('patch', `secret/${name}`, '--patch-file=/dev/stdin')}`;
  }

  /** Gets a Secret of the namespace into the pod's list. `isComing` if keyferry is about to put it on the account. */
  give(name: string, isComing = false): string[] {
    const { pull, account } = this.#facts;
    if (pull.pullSecrets.includes(name)) return this.retry();
    const target = `serviceaccount/${pull.account}`;
    const attach = isComing
      ? this.#here('wait', target, `--for=jsonpath={.imagePullSecrets[?(@.name=="${name}")].name}`)
      : this.#attach(target, name);
    const onAccount = account?.pullSecrets.includes(name) ? [] : [attach];
    if (!hasOwnList(this.#facts)) return [...onAccount, ...this.recreate()];
    return [
      ...(account?.enforcesMountableSecrets ? onAccount : []),
      ...this.#editPod({ imagePullSecrets: [{ name }] }),
    ];
  }

  /** The same, once a resource has delivered it. */
  giveFrom(provider: Provider): string[] {
    return this.give(provider.secretName, attaches(provider, this.#facts) && !this.#facts.account?.isOptedOut);
  }

  optIn(): string {
    return this.#here('label', `serviceaccount/${this.#facts.pull.account}`, `${LABELS.attach}-`);
  }

  selectAccount(provider: Provider): string {
    const { pull, namespace } = this.#facts;
    if (provider.selection) return this.#patch(provider, append('/spec/serviceAccounts', pull.account));
    const accounts = [...((namespace && provider.accountsIn(namespace)) ?? []), pull.account];
    return this.#onNamespace('annotate', '--overwrite', `${HARBOR_ANNOTATIONS.serviceAccount}=${accounts.join()}`);
  }

  selectNamespace(provider: Provider): string[] {
    const { selection, secretName, row } = provider;
    const { namespace, account } = this.#facts.pull;
    const { namespaces, namespaceSelector, excludeNamespaces = [] } = selection ?? {};
    const labels = Object.entries(namespaceSelector?.matchLabels ?? {}).map((label) => label.join('='));
    const edit = (what: string): string[] => [`# ${what}:`, this.onResource('kubectl', 'edit', provider)];
    const select = (): string[] => {
      if (!selection) return [this.#onNamespace('annotate', `${HARBOR_ANNOTATIONS.server}=${row.name}`)];
      if (globMatcher(excludeNamespaces)(namespace)) return edit(`Take ${namespace} out of excludeNamespaces`);
      if (namespaces) return [this.#patch(provider, append('/spec/namespaces', namespace))];
      if (labels.length > 0 && !namespaceSelector?.matchExpressions) return [this.#onNamespace('label', ...labels)];
      return edit(`Add ${namespace} to namespaces`);
    };
    const isComing = globMatcher(provider.accounts)(account) && !this.#facts.account?.isOptedOut;
    return [
      ...select(),
      this.#here('wait', '--for=create', `secret/${secretName}`),
      ...this.give(secretName, isComing),
    ];
  }

  onResource(program: 'kubectl' | 'keyferry', verb: string, provider: Provider): string {
    return this.#command(program, provider.row.namespace, [verb, resourceOf(provider)]);
  }

  status(): string {
    return this.#command('keyferry', this.#facts.pull.namespace, ['status']);
  }

  describe(): string {
    return this.#here('describe', `pod/${this.#facts.pull.pod}`);
  }

  askOperator(): string {
    return this.#command('keyferry', this.#facts.pull.namespace, ['check', `pod/${this.#facts.pull.pod}`]);
  }

  get #owner(): string {
    return `${this.#facts.pull.workload?.kind} ${this.#facts.pull.workload?.name}`;
  }

  /** An account with no list may have one by the time that this runs, as from another fix. That must not be replaced. */
  #attach(account: string, name: string): string {
    const path = '/imagePullSecrets';
    const extend = this.#here('patch', account, ...append(path, { name }));
    if (this.#facts.account?.pullSecrets.length) return extend;
    const start = jsonPatch({ op: 'test', path, value: null }, { op: 'add', path, value: [{ name }] });
    return `${this.#here('patch', account, ...start)} || ${extend}`;
  }

  /** For a field that no pod may change. */
  #editPod(spec: object): string[] {
    const { workload } = this.#facts.pull;
    if (!workload) return this.#replacePod(spec);
    if (!TEMPLATE_KINDS.includes(workload.kind))
      return [
        `# Put ${JSON.stringify(spec)} into the pod template in the manifest of ${this.#owner}, and create that again.`,
      ];
    return this.#inTemplate((target) =>
      this.#here('patch', target, '-p', JSON.stringify({ spec: { template: { spec } } })),
    );
  }

  /** A controller makes the next pod. A bare one is copied, with these changes. */
  #replacePod(spec: object): string[] {
    const { workload, pod } = this.#facts.pull;
    const warning = workload?.kind === 'Job' ? ['# This counts against the backoffLimit of the Job.'] : [];
    if (workload) return [...warning, this.#here('delete', `pod/${pod}`)];
    const copy =
      Object.keys(spec).length > 0
        ? this.#here('patch', `pod/${pod}`, '-p', JSON.stringify({ spec }), '--dry-run=client', '-o', 'json')
        : this.#here('get', `pod/${pod}`, '-o', 'json');
    return [`${copy} | ${this.#here('replace', '--force', '-f', '-')}`];
  }

  #inTemplate(edit: (target: string) => string): string[] {
    const { kind = '', name } = this.#facts.pull.workload ?? {};
    return [edit(`${kind.toLowerCase()}/${name}`), ...(ROLLING_KINDS.includes(kind) ? [] : this.recreate())];
  }

  #patch(provider: Provider, words: readonly string[]): string {
    return this.#command('kubectl', provider.row.namespace, ['patch', resourceOf(provider), ...words]);
  }

  #onNamespace(verb: string, ...words: string[]): string {
    return this.#command('kubectl', undefined, [verb, `namespace/${this.#facts.pull.namespace}`, ...words]);
  }

  #here(...words: string[]): string {
    return this.#command('kubectl', this.#facts.pull.namespace, words);
  }

  #command(program: string, namespace: string | undefined, words: readonly string[]): string {
    const where = [...(namespace === undefined ? [] : ['-n', namespace]), ...this.#flags];
    return [program, ...words, ...where].map(shellWord).join(' ');
  }
}
