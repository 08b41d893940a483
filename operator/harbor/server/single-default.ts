import { HARBOR_SERVER_CONFIGURATION } from '../../api/harbor.ts';
import type { ReadClient } from '../../kube/client/client.ts';
import type { HarborServer } from '../../model/harbor/server.ts';
import { Denial, type Mutator } from '../../serving/admission.ts';

/** Admission comes before validation, so any part may be missing. */
interface Submitted {
  readonly metadata?: { readonly name?: string };
  readonly spec?: { readonly default?: unknown };
}

/** Refuses to make a second server the default. It reads live, so that the default can be moved in one apply. */
export function refuseSecondDefault(reader: ReadClient): Mutator<Submitted> {
  return async ({ object, oldObject }) => {
    // One that got in while the webhook was down must stay editable.
    if (object.spec?.default !== true || oldObject?.spec?.default === true) return [];
    const servers = await reader.list<HarborServer>(HARBOR_SERVER_CONFIGURATION);
    const rival = servers.find(({ metadata, spec }) => spec.default && metadata.name !== object.metadata?.name);
    if (!rival) return [];
    throw new Denial(
      `HarborServerConfiguration ${rival.metadata.name} is the default already; set its spec.default to false first`,
    );
  };
}
