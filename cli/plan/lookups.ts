import { parseEcrRegistry } from '../../operator/api/aws.ts';
import { kindNamed } from '../../operator/api/features.ts';
import { SECRET } from '../../operator/api/resource-type.ts';
import { isForeign, whyNotAdoptable } from '../../operator/model/copies.ts';
import { keyOf, type Ref, type Secret } from '../../operator/model/objects.ts';
import type { Owner } from '../../operator/model/owner.ts';
import { registriesLostBy, type SecretContent } from '../../operator/model/secret-content.ts';
import { FORBIDDEN } from '../reads.ts';
import { blankContent, type SecretClaim } from './claims.ts';
import { readCrdUid, readLastingEntries } from './observed.ts';
import type { PlanReader } from './reader.ts';

export interface Adoption {
  readonly refusal?: string | undefined;
  /** What it depends on, which the cluster does not tell. */
  readonly proviso?: string | undefined;
}

/** What only some plans need to know. Each is read once, when it is first asked for. */
export class Lookups {
  readonly #reader: PlanReader;
  readonly #crdUids = new Map<string, ReturnType<typeof readCrdUid>>();
  readonly #adoptions = new Map<SecretClaim, Promise<ReadonlyMap<string | undefined, Adoption>>>();
  #entries: Promise<ReadonlySet<string>> | undefined;

  constructor(reader: PlanReader) {
    this.#reader = reader;
  }

  async isListedByAccount(secret: Ref): Promise<boolean> {
    return (await (this.#entries ??= readLastingEntries(this.#reader))).has(keyOf(secret));
  }

  /** The operator removes only what is stamped with the installed CRD's UID. A copy that is only planned has none. */
  async isFromThisInstall({ kind, crdUid }: Owner): Promise<boolean> {
    const type = kindNamed(kind)?.declaration;
    if (!type || crdUid === '') return true;
    if (!this.#crdUids.has(kind)) this.#crdUids.set(kind, readCrdUid(this.#reader, type));
    return [crdUid, FORBIDDEN].includes((await this.#crdUids.get(kind)) ?? '');
  }

  /** Whether the caller may see the resources of this owner's kind. */
  isVisible({ kind }: Owner, namespace: string): boolean {
    const type = kindNamed(kind)?.declaration;
    return !type || this.#reader.hasSeen(type, namespace);
  }

  async adoptionOf(claim: SecretClaim, content: SecretContent, namespace: string): Promise<Adoption> {
    if (!this.#adoptions.has(claim)) this.#adoptions.set(claim, this.#judgeAll(claim, content));
    return (await this.#adoptions.get(claim))?.get(namespace) ?? {};
  }

  /** One list serves every namespace, and only the verdicts are kept. */
  async #judgeAll(claim: SecretClaim, content: SecretContent): Promise<Map<string | undefined, Adoption>> {
    const verdicts = new Map<string | undefined, Adoption>();
    const consequence = 'whether they can be adopted is not known';
    await this.#reader.list<Secret>(
      SECRET,
      { namespace: claim.owner.namespace, name: claim.name, consequence },
      (secret) => {
        if (isForeign(secret)) verdicts.set(secret.metadata.namespace, judgeAdoption(secret, claim, content));
      },
    );
    return verdicts;
  }
}

/** Only AWS can say which account an identity has, so the Secret's one registry in that region is taken for it. */
function judgeAdoption(secret: Secret, { ownEcrRegion }: SecretClaim, content: SecretContent): Adoption {
  const own = registriesLostBy(content, secret.data ?? {}).find(
    (registry) => ownEcrRegion !== undefined && parseEcrRegistry(registry)?.region === ownEcrRegion,
  );
  return {
    refusal: whyNotAdoptable(secret, own ? blankContent([own]) : content),
    proviso: own && `if ${own} is its identity's own registry`,
  };
}
