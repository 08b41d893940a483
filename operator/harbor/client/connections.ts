import { parseServerUrl } from '../../api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION, type HarborAccess } from '../../api/harbor.ts';
import { SECRET } from '../../api/resource-type.ts';
import type { BasicAuth } from '../../base/basic-auth.ts';
import { asOperatorError, needsPerson } from '../../base/errors.ts';
import { digestOf, withoutLineEnd } from '../../base/text.ts';
import { HttpClient } from '../../http/client.ts';
import { tlsFor } from '../../http/tls.ts';
import { References } from '../../kube/cache/references.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { accessSecretOf } from '../../model/harbor/server.ts';
import { decodeData, keyOf, type Secret } from '../../model/objects.ts';
import { HarborConnection } from './connection.ts';
import type { Outage } from './errors.ts';

export const NO_ACCESS = 'NoAccessSecret';

type OutageListener = (server: string, outage: Outage | undefined) => void;

/** A connection to each server. It is made anew when the address, the CA or the access Secret changes. */
export class HarborConnections {
  readonly #runtime: Runtime;
  readonly #accessOf: (server: string) => HarborAccess | undefined;
  readonly #listeners: OutageListener[] = [];
  readonly #accounts: References<Secret, BasicAuth | undefined>;
  readonly #byServer = new Map<string, { fingerprint: string; connection: HarborConnection }>();

  constructor(runtime: Runtime, accessOf: (server: string) => HarborAccess | undefined) {
    this.#runtime = runtime;
    this.#accessOf = accessOf;
    this.#accounts = new References(runtime, {
      type: SECRET,
      valueOf: ({ data }: Secret) => accountFrom(decodeData(data)),
      onChange: (server) => this.#notify(server, undefined),
    });
    runtime.onStepDown(() => {
      this.#byServer.clear();
      this.#accounts.releaseAll();
    });
  }

  /** Called when a server's access Secret changes, and when an outage starts or ends. */
  onChange(listener: OutageListener): void {
    this.#listeners.push(listener);
  }

  forget(server: string): void {
    this.#byServer.delete(server);
    this.#accounts.track(server, []);
  }

  /** The connection as it was last used, for its state. */
  existing(server: string): HarborConnection | undefined {
    return this.#byServer.get(server)?.connection;
  }

  /** Throws if the spec or the access Secret is of no use. */
  async to(server: string): Promise<HarborConnection> {
    const access = this.#accessOf(server);
    if (!access) throw needsPerson(`reach Harbor ${server}`, 'its HarborServerConfiguration is gone', NO_ACCESS);
    const url = parseServerUrl(access.serverURL);
    if (!url) throw needsPerson('read serverURL', 'it is not an address', 'InvalidServerURL');
    this.#accounts.track(server, [accessSecretOf(access)]);
    const secret = await this.#accounts.read(accessSecretOf(access));
    if (!secret?.value) {
      const cause = secret ? 'it needs the keys accessKey and accessSecret' : 'it does not exist';
      throw needsPerson(`read Secret ${keyOf(accessSecretOf(access))}`, cause, NO_ACCESS);
    }

    const fingerprint = digestOf([url, access.caBundle, access.inSecure, secret.value]);
    const known = this.#byServer.get(server);
    if (known?.fingerprint === fingerprint) return known.connection;
    const connection = this.#connect(server, new HttpClient(url, tlsFor(access)), secret.value);
    this.#byServer.set(server, { fingerprint, connection });
    return connection;
  }

  #connect(server: string, transport: HttpClient, account: BasicAuth): HarborConnection {
    const runtime = this.#runtime;
    const about = { kind: HARBOR_SERVER_CONFIGURATION.kind, name: server };
    const connection: HarborConnection = new HarborConnection({
      runtime,
      transport,
      account,
      onOutageChange: (outage) => {
        // A probe can outlast its connection.
        if (this.existing(server) !== connection) return;
        if (outage) runtime.log.about(about).warn('cannot use Harbor', { error: outage.message });
        this.#notify(server, outage);
      },
      onError: (error) =>
        runtime.metrics.count('issuerErrors', { ...about, reason: asOperatorError(error, 'call Harbor').reason }),
    });
    return connection;
  }

  #notify(server: string, outage: Outage | undefined): void {
    for (const listener of this.#listeners) listener(server, outage);
  }
}

function accountFrom({ accessKey, accessSecret = '' }: NodeJS.ReadOnlyDict<string>): BasicAuth | undefined {
  const [username, password] = [accessKey?.trim(), withoutLineEnd(accessSecret)];
  return username && password ? { username, password } : undefined;
}
