import { wallClock } from '../base/clock.ts';
import type { OperatorError } from '../base/errors.ts';
import { FairLimiter } from '../base/fair-limiter.ts';
import { type OwnerRef, parseOwnerKey } from '../delivery/claims.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { type CallShares, TokenPool } from './renewal/token-pool.ts';
import type { Token } from './renewal/tokens.ts';
import { Verifier } from './renewal/verifier.ts';

const CHECKS_IN_FLIGHT = { total: 64, perTenant: 4 };

export interface IssuingMember {
  /** The tokens in this kind's master Secrets that have this `poolKey`. */
  readonly tokensLike: (key: string) => Iterable<Token>;
  /** An issuer or a registry has answered one of its resources. */
  readonly wake: (resource: OwnerRef, error: OperatorError | undefined) => void;
}

/** The calls to issuers and registries of some kinds, which share their tokens. Askers are named by `ownerKey`. */
export class Issuing {
  readonly pool: TokenPool;
  readonly verifier: Verifier;
  readonly #members = new Map<string, IssuingMember>();

  constructor(runtime: Runtime, shares?: CallShares) {
    const wake = (asker: string, error?: OperatorError): void => {
      const resource = parseOwnerKey(asker);
      this.#members.get(resource.kind)?.wake(resource, error);
    };
    const checks = shares ?? new FairLimiter(CHECKS_IN_FLIGHT);
    this.pool = new TokenPool({
      clock: wallClock,
      shares,
      callOptions: () => runtime.callOptions,
      stored: (key) => this.#members.values().flatMap((member) => member.tokensLike(key)),
      wake,
    });
    this.verifier = new Verifier({
      clock: wallClock,
      shares,
      run: (asker, call) => checks.run(asker, () => call(runtime.callOptions)),
      wake,
    });
  }

  join(kind: string, member: IssuingMember): void {
    this.#members.set(kind, member);
  }
}
