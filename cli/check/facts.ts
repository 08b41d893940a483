import { PULL_CREDENTIAL } from '../../operator/api/diagnostics.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { DEFAULT_NAMESPACE } from '../../operator/api/names.ts';
import { EVENT, NAMESPACE, type ResourceType, SECRET, SERVICE_ACCOUNT } from '../../operator/api/resource-type.ts';
import type { Client, Selection } from '../../operator/kube/client/client.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import { type AccountView, viewAccount } from '../../operator/model/accounts.ts';
import type { HarborServer } from '../../operator/model/harbor/server.ts';
import { type NamespaceView, viewNamespace } from '../../operator/model/namespaces.ts';
import { keyOf, type KubeObject, type Secret } from '../../operator/model/objects.ts';
import type { ReadProgress } from '../progress.ts';
import { isServed } from '../reads.ts';
import type { Resource } from '../resource.ts';
import { readHealth } from '../status/health.ts';
import { type OperatorState, rowOf, withoutStaleVerdict } from '../status/rows.ts';
import { MAX_BACK_OFF_MS, type PullFacts } from './diagnosis.ts';
import type { FailedPull } from './failing-pods.ts';
import { imageOfFailure, isBareBackOff, unretrievedSecretsIn, withoutCredentials } from './kubelet-errors.ts';
import { credentialProvider, harborProvider, type Provider, PROVIDER_KINDS } from './providers.ts';
import {
  type ListedCredential,
  PULL_SECRET_TYPES,
  type SecretSummary,
  summarizeCredential,
  summarizeSecret,
} from './secrets.ts';

interface PodEvent extends KubeObject {
  readonly involvedObject: { readonly uid?: string };
  readonly message?: string;
  readonly lastTimestamp?: string;
}

/** What is kept of a namespace that has a failing pod. */
interface NamespaceContents {
  view?: NamespaceView;
  readonly secrets: Map<string, SecretSummary>;
  readonly providers: Provider[];
}

/** Reads what bears on some failed pulls: one list of each kind, however many pods and namespaces there are. */
export class PullFactsReader {
  /** The kinds that the caller may not list. */
  readonly unseen = new Set<string>();
  readonly #client: Client;
  readonly #progress: ReadProgress;
  readonly #pulls: readonly FailedPull[];
  readonly #scope: Selection;
  readonly #namespaces = new Map<string | undefined, NamespaceContents>();
  readonly #accounts = new Map<string, AccountView>();
  readonly #clusterProviders: Provider[] = [];
  readonly #lastFailures = new Map<string, { message: string; at: number }>();

  constructor(client: Client, progress: ReadProgress, pulls: readonly FailedPull[]) {
    this.#client = client;
    this.#progress = progress;
    this.#pulls = pulls;
    for (const { namespace } of pulls) this.#namespaces.set(namespace, { secrets: new Map(), providers: [] });
    this.#scope = this.#namespaces.size === 1 ? { namespace: pulls[0]?.namespace } : {};
  }

  async read(): Promise<PullFacts[]> {
    const [operator] = await Promise.all([
      this.#readProviders(),
      this.#readNamespaces(),
      this.#readAccounts(),
      this.#readSecrets().then(() => this.#readFailures()),
    ]);
    const now = Date.now();
    return this.#pulls.map((pull) => {
      const { view, secrets, providers = [] } = this.#namespaces.get(pull.namespace) ?? {};
      const last = this.#lastFailures.get(`${pull.uid}/${pull.image}`);
      const error = last && isBareBackOff(pull.error) ? { ...pull.error, message: last.message } : pull.error;
      return {
        pull: { ...pull, error, failedAt: last?.at },
        namespace: view,
        account: this.#accounts.get(keyOf({ namespace: pull.namespace, name: pull.account })),
        secrets: secrets ?? new Map(),
        providers: providers.length > 0 ? [...this.#clusterProviders, ...providers] : this.#clusterProviders,
        unseen: this.unseen,
        operator,
        now,
      };
    });
  }

  async #readNamespaces(): Promise<void> {
    const keep = (namespace: KubeObject | undefined): void => {
      const contents = namespace && this.#namespaces.get(namespace.metadata.name);
      if (contents) contents.view = viewNamespace(namespace);
    };
    const { namespace: name } = this.#scope;
    // A tenant may get its own namespace, and not list it.
    await (name === undefined
      ? this.#each(NAMESPACE, { metadataOnly: true }, keep)
      : this.#client
          .getMetadata(NAMESPACE, { name })
          .then(keep, (error: unknown) => this.#noteUnseen(NAMESPACE, error)));
  }

  async #readAccounts(): Promise<void> {
    const wanted = new Set(this.#pulls.map(({ namespace, account }) => keyOf({ namespace, name: account })));
    await this.#each(SERVICE_ACCOUNT, this.#scope, (account) => {
      if (wanted.has(keyOf(account.metadata))) this.#accounts.set(keyOf(account.metadata), viewAccount(account));
    });
  }

  /** Only pull Secrets are read whole. Of the others it needs no more than that they exist. */
  async #readSecrets(): Promise<void> {
    const secretsOf = (namespace?: string): Map<string, SecretSummary> | undefined =>
      this.#namespaces.get(namespace)?.secrets;
    await Promise.all(
      PULL_SECRET_TYPES.map((type) =>
        this.#each<Secret>(SECRET, { ...this.#scope, fieldSelector: `type=${type}` }, (secret) =>
          secretsOf(secret.metadata.namespace)?.set(secret.metadata.name, summarizeSecret(secret)),
        ),
      ),
    );
    if (this.unseen.has(SECRET.kind)) return this.#inferSecrets();

    const absent = this.#pulls.filter(({ namespace, pullSecrets }) =>
      pullSecrets.some((name) => !secretsOf(namespace)?.has(name)),
    );
    if (absent.length === 0) return;
    for (const { namespace, pullSecrets } of absent) this.#addMissing(namespace, pullSecrets);
    const fieldSelector = PULL_SECRET_TYPES.map((type) => `type!=${type}`).join();
    await this.#each(SECRET, { ...this.#scope, fieldSelector, metadataOnly: true }, ({ metadata }) => {
      const [secrets, { name }] = [secretsOf(metadata.namespace), metadata];
      if (secrets?.has(name)) secrets.set(name, { name, is: 'wrongType', registries: [] });
    });
  }

  /** For the role `view`: the operator describes the Secrets that it delivered, and kubelet names the missing ones. */
  async #inferSecrets(): Promise<void> {
    await this.#each<ListedCredential>(PULL_CREDENTIAL, this.#scope, (credential) => {
      const { namespace, name } = credential.metadata;
      this.#namespaces.get(namespace)?.secrets.set(name, summarizeCredential(credential));
    });
    await this.#eachEvent('FailedToRetrieveImagePullSecret', ({ metadata, message = '' }) =>
      this.#addMissing(metadata.namespace, unretrievedSecretsIn(message)),
    );
  }

  #addMissing(namespace: string | undefined, names: readonly string[]): void {
    const secrets = this.#namespaces.get(namespace)?.secrets;
    for (const name of names) if (!secrets?.has(name)) secrets?.set(name, { name, is: 'missing', registries: [] });
  }

  /** Events are many, so they are read only for an error that a pod lacks, or that a changed Secret may outdate. */
  async #readFailures(): Promise<void> {
    const isRecent = (namespace: string, name: string): boolean =>
      (this.#namespaces.get(namespace)?.secrets.get(name)?.changedAt ?? 0) > Date.now() - MAX_BACK_OFF_MS;
    const isNeeded = this.#pulls.some(
      ({ error, namespace, pullSecrets }) =>
        isBareBackOff(error) || pullSecrets.some((name) => isRecent(namespace, name)),
    );
    if (!isNeeded) return;
    await this.#eachEvent('Failed', ({ involvedObject, message = '', lastTimestamp = '' }) => {
      const image = imageOfFailure(message);
      const [key, at] = [`${involvedObject.uid}/${image}`, Date.parse(lastTimestamp)];
      if (image !== undefined && at >= (this.#lastFailures.get(key)?.at ?? 0))
        this.#lastFailures.set(key, { message: withoutCredentials(message), at });
    });
  }

  async #readProviders(): Promise<OperatorState> {
    const { operator } = await readHealth(this.#client);
    const servers: HarborServer[] = [];
    // The cluster's id only names projects, which do not matter here.
    const context = { servers, clusterId: '', operatorNamespace: operator.namespace ?? DEFAULT_NAMESPACE };
    const add = (kind: string, resource: Resource): void => {
      const row = withoutStaleVerdict(rowOf(kind, resource), operator, Date.now());
      const list = row.namespace ? this.#namespaces.get(row.namespace)?.providers : this.#clusterProviders;
      if (kind !== HARBOR_SERVER_CONFIGURATION.kind) return void list?.push(credentialProvider(row, resource));
      servers.push(resource as HarborServer);
      list?.push(harborProvider(row, resource as HarborServer, context));
    };
    for (const type of PROVIDER_KINDS)
      await this.#each<Resource>(type, type === IMAGE_PULL_SECRET ? this.#scope : {}, (one) => add(type.kind, one));
    return operator;
  }

  #eachEvent(reason: string, visit: (event: PodEvent) => void): Promise<void> {
    const uids = new Set<string | undefined>(this.#pulls.map(({ uid }) => uid));
    return this.#each<PodEvent>(EVENT, { ...this.#scope, fieldSelector: `reason=${reason}` }, (event) => {
      if (uids.has(event.involvedObject.uid)) visit(event);
    });
  }

  async #each<T extends KubeObject>(type: ResourceType, selection: Selection, visit: (one: T) => void): Promise<void> {
    try {
      for await (const one of this.#progress.count(type.plural, this.#client.stream<T>(type, selection))) visit(one);
    } catch (error) {
      await this.#noteUnseen(type, error);
    }
  }

  /** A kind that is not installed has no objects. One that is forbidden, or whose server is down, is unseen. */
  async #noteUnseen(type: ResourceType, error: unknown): Promise<void> {
    if (!hasCode(error, 403, 404, 503)) throw error;
    // Rights are checked first, so a tenant is also refused a kind that is not installed.
    const mayExist = await isServed(this.#client, type).catch(() => true);
    if (mayExist || type === PULL_CREDENTIAL) this.unseen.add(type.kind);
  }
}
