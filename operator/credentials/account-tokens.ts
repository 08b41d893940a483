import { LRUCache } from 'lru-cache';
import { SERVICE_ACCOUNT, TOKEN_REVIEW } from '../api/resource-type.ts';
import { messageOf, needsPerson, OperatorError } from '../base/errors.ts';
import type { Client } from '../kube/client/client.ts';
import type { AccountToken, AccountTokenOrder } from './issuers/issuer.ts';

const DEFAULT_SECONDS = 3600;
/** An API server's audiences change only when it restarts. */
const KNOWN_AUDIENCES = { max: 1000, ttl: 600_000 };

interface TokenRequest {
  readonly status: { readonly token: string; readonly expirationTimestamp: string };
}

interface TokenReviewResult {
  readonly status?: { readonly authenticated?: boolean };
}

/** ServiceAccount tokens that may leave the cluster: each has one audience, which the API server does not accept. */
export class AccountTokens {
  readonly #client: Client;
  readonly #isAccepted = new LRUCache<string, boolean>(KNOWN_AUDIENCES);

  constructor(client: Client) {
    this.#client = client;
  }

  async request({ account, audience, seconds = DEFAULT_SECONDS }: AccountTokenOrder): Promise<AccountToken> {
    const { namespace, name, uid } = account;
    const action = `get a token of ServiceAccount ${namespace}/${name}`;
    const blame = (error: unknown): never => {
      throw new OperatorError(action, messageOf(error), { remedy: 'retry', reason: 'NoIdentityToken' });
    };
    const refusal = needsPerson(
      action,
      `the API server accepts the audience "${audience}", so whoever got the token could act as that account; choose another`,
      'AudienceRefused',
    );
    // With no audience, a token gets the API server's.
    if (audience === '' || this.#isAccepted.get(audience)) throw refusal;

    const body = { metadata: { uid }, spec: { audiences: [audience], expirationSeconds: seconds } };
    const { status } = await this.#client
      .createBelow<TokenRequest>(SERVICE_ACCOUNT, { namespace, name, subresource: 'token' }, body)
      .catch(blame);
    if (this.#isAccepted.get(audience) ?? (await this.#review(status.token, audience).catch(blame))) throw refusal;
    return { token: status.token, expiresAt: Date.parse(status.expirationTimestamp) };
  }

  async #review(token: string, audience: string): Promise<boolean> {
    const { status } = await this.#client.create<TokenReviewResult>(TOKEN_REVIEW, { spec: { token } });
    this.#isAccepted.set(audience, status?.authenticated === true);
    return status?.authenticated === true;
  }
}
