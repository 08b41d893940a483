import { LRUCache } from 'lru-cache';
import { SECRET } from '../api/resource-type.ts';
import type { AwsCredentialSource } from '../aws/identity.ts';
import { asOperatorError, needsPerson, OperatorError } from '../base/errors.ts';
import type { FairLimiter } from '../base/fair-limiter.ts';
import { digestOf } from '../base/text.ts';
import { SizeBudget } from '../http/client.ts';
import { References } from '../kube/cache/references.ts';
import type { Client } from '../kube/client/client.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { decodeData, keyOf, type Ref, type Secret } from '../model/objects.ts';
import { type Access, type AccessRef, refused } from './access.ts';
import { parseArgoCluster } from './argo.ts';
import { eksRegionOf } from './eks-region.ts';
import { parseKubeconfig } from './kubeconfig.ts';
import { type LeafClient, leafClient } from './leaf-client.ts';

export const NO_KUBECONFIG = 'KubeconfigMissing';
const EKS_TOKEN_MS = 600_000;
const PARSERS = { kubeconfig: parseKubeconfig, argo: parseArgoCluster };
/** What one namespace's open connections may take: about 300 usual ones. The least recently used is closed first. */
const POOL = { maxSize: 16 * 1024 * 1024, ttl: 600_000, ttlAutopurge: true, updateAgeOnGet: true };
/** An estimate for a TLS context and its socket. */
const CONNECTION_BYTES = { fixed: 32 * 1024, perConfigByte: 4 };
/** For one namespace's large requests and answers in flight. */
const TRANSFER_BYTES = 12 * 1024 * 1024;

export interface LeafConnection {
  /** A digest of the server's URL. */
  readonly serverId: string;
  readonly client: Client;
}

/** All that is kept of a Secret with a cluster's credentials. */
interface AccessSummary {
  readonly version: string;
  readonly serverId: string;
}

type OpenConnection = LeafClient & AccessSummary;

interface NamespacePool {
  readonly open: LRUCache<string, OpenConnection>;
  readonly budget: SizeBudget;
}

export interface LeafConnectionsParts {
  readonly runtime: Runtime;
  readonly reads: FairLimiter;
  readonly ownAwsCredentials: () => AwsCredentialSource;
  /** Where an Argo CD cluster Secret may use the operator's AWS identity. */
  readonly eksNamespaces: readonly string[];
  /** Throws for a server that may not be dialled. */
  readonly assertAllowed: (server: string) => void;
  readonly onChange: (user: string) => void;
}

type AccessSecret = AccessRef & { readonly namespace: string };

/** Connections to other clusters, pooled by namespace. A change of its Secret ends one, and the calls under way. */
export class LeafConnections {
  readonly #parts: LeafConnectionsParts;
  readonly #secrets: Record<AccessRef['format'], References<Secret, AccessSummary | OperatorError>>;
  readonly #pools = new Map<string, NamespacePool>();

  constructor(parts: LeafConnectionsParts) {
    this.#parts = parts;
    const follow = (format: AccessRef['format']): References<Secret, AccessSummary | OperatorError> =>
      new References(parts.runtime, {
        type: SECRET,
        valueOf: (secret: Secret) => {
          const access = parse(format, secret);
          return access instanceof OperatorError ? access : summarize(secret, access);
        },
        onChange: (user, { namespace = '', name: secret }) => {
          const [open, key] = [this.#pools.get(namespace)?.open, keyOfAccess({ format, namespace, secret })];
          open?.peek(key)?.abort();
          open?.delete(key);
          parts.onChange(user);
        },
      });
    this.#secrets = { kubeconfig: follow('kubeconfig'), argo: follow('argo') };
    parts.runtime.onStepDown(() => {
      for (const secrets of Object.values(this.#secrets)) secrets.releaseAll();
      for (const { open } of this.#pools.values()) open.clear();
    });
  }

  /** The user now depends on these Secrets and no others. */
  track(user: string, accesses: readonly AccessSecret[]): void {
    for (const [format, secrets] of Object.entries(this.#secrets))
      secrets.track(user, accesses.filter((one) => one.format === format).map(refOfSecret));
  }

  /** Undefined if the Secret is missing or of no use. */
  async serverIdOf(at: AccessSecret): Promise<string | undefined> {
    const summary = await this.#summaryOf(at);
    return summary instanceof OperatorError ? undefined : summary?.serverId;
  }

  /** Throws if the Secret is missing or of no use, or its server is not allowed. */
  async to(at: AccessSecret): Promise<LeafConnection> {
    const { version } = usable(at, await this.#summaryOf(at));
    const current = (): LeafConnection | undefined => {
      const open = this.#pools.get(at.namespace)?.open.get(keyOfAccess(at));
      return open?.version === version ? open : undefined;
    };
    return current() ?? this.#parts.reads.run(at.namespace, async () => current() ?? this.#open(at));
  }

  async #summaryOf(at: AccessSecret): Promise<AccessSummary | OperatorError | undefined> {
    const [secrets, ref] = [this.#secrets[at.format], refOfSecret(at)];
    if (secrets.knows(ref)) return secrets.peek(ref);
    return (await this.#parts.reads.run(at.namespace, () => secrets.read(ref)))?.value;
  }

  async #open(at: AccessSecret): Promise<LeafConnection> {
    const { runtime, eksNamespaces, assertAllowed } = this.#parts;
    const secret = usable(at, await runtime.reader.get<Secret>(SECRET, refOfSecret(at)));
    const access = usable(at, parse(at.format, secret));
    assertAllowed(access.server);
    if (access.eks && !eksNamespaces.includes(at.namespace)) {
      throw refused(
        `its awsAuthConfig would use the operator's AWS identity, and ${at.namespace} is not in the setting eksNamespaces`,
      );
    }
    const authorization = access.eks ? this.#eksLogin(access.server, access.eks) : fixedLogin(access.authorization);
    const pool = this.#pools.get(at.namespace) ?? this.#newPool(at.namespace);
    const connection = {
      ...summarize(secret, access),
      ...leafClient(access, { runtime, authorization, budget: pool.budget }),
    };
    const size = CONNECTION_BYTES.fixed + CONNECTION_BYTES.perConfigByte * JSON.stringify(access).length;
    pool.open.set(keyOfAccess(at), connection, { size });
    this.#pools.set(at.namespace, pool);
    return connection;
  }

  #newPool(namespace: string): NamespacePool {
    const open = new LRUCache<string, OpenConnection>({
      ...POOL,
      disposeAfter: (connection) => {
        connection.closeIdle();
        if (open.size === 0) this.#pools.delete(namespace);
      },
    });
    return { open, budget: new SizeBudget(TRANSFER_BYTES) };
  }

  #eksLogin(server: string, { clusterName, roleArn }: NonNullable<Access['eks']>): () => Promise<string> {
    const region = eksRegionOf(server, process.env);
    let held = { token: '', until: 0 };
    return async () => {
      if (Date.now() >= held.until) {
        const identity = {
          origin: this.#parts.ownAwsCredentials(),
          assume: roleArn ? { roleArn, externalId: undefined } : undefined,
        };
        // Loaded late, like all of the AWS SDK.
        const { eksToken } = await import('../aws/eks-token.ts');
        held = {
          token: await eksToken(identity, clusterName, { ...this.#parts.runtime.callOptions, region }),
          until: Date.now() + EKS_TOKEN_MS,
        };
      }
      return `Bearer ${held.token}`;
    };
  }
}

const refOfSecret = ({ namespace, secret }: AccessSecret): Ref => ({ namespace, name: secret });
const keyOfAccess = (at: AccessSecret): string => `${at.format}/${keyOf(refOfSecret(at))}`;

function fixedLogin(authorization: string | undefined): () => Promise<string | undefined> {
  return () => Promise.resolve(authorization);
}

function parse(format: AccessRef['format'], { data }: Secret): Access | OperatorError {
  try {
    // A copy, since a substring would keep the Secret's whole text in memory.
    return structuredClone(PARSERS[format](decodeData(data)));
  } catch (error) {
    return asOperatorError(error, "read the cluster's credentials");
  }
}

function summarize({ metadata }: Secret, { server }: Access): AccessSummary {
  return { version: metadata.resourceVersion, serverId: digestOf(server) };
}

function usable<T>({ secret }: AccessSecret, value: T | OperatorError | undefined): T {
  if (!value) throw needsPerson(`read Secret ${secret}`, 'it does not exist', NO_KUBECONFIG);
  if (value instanceof OperatorError) throw value;
  return value;
}
