// The bundle rides in objects that have limits of size. The build fails while there is still room to plan.
import { gzipSync } from 'node:zlib';
import type { Bundle } from '../../constructs/bundle.ts';
import { evaluate } from '../../constructs/expressions/expression.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { operatorObjects } from '../../constructs/operator-objects.ts';
import { FEATURE_NAMES } from '../../operator/api/features.ts';
import { chartFiles } from './index.ts';
import { toYaml } from './printer.ts';

const KIB = 1024;
/** A Secret holds 1 MiB. The rest is for a user's values, which a release holds twice: trustedCAs, extraResources. */
const MAX_RELEASE_BYTES = 896 * KIB;
/** Client-side `kubectl apply` copies an object into annotations of at most 256 KiB. The rest is for a user's labels. */
const MAX_OBJECT_BYTES = 244 * KIB;

/** The values that give the most objects. */
export const EVERYTHING_ON = {
  features: Object.fromEntries(FEATURE_NAMES.map((name) => [name, true])),
  clusterId: 'cluster',
  workloadKinds: ['rollouts.argoproj.io'],
  monitoring: { serviceMonitor: true, prometheusRule: true, dashboard: true, authenticateMetrics: true },
  networkPolicy: { apiServerNamespaces: ['kube-system'], metricsNamespaces: ['monitoring'] },
};

interface NamedObject {
  readonly kind: string;
  readonly metadata: { readonly name: string };
}

function everyObject(bundle: Bundle): NamedObject[] {
  const objects = Object.values(operatorObjects(bundle)).flat();
  return evaluate<object[]>(objects, installSettings.parse(EVERYTHING_ON)) as NamedObject[];
}

/** As Helm stores a release: its JSON, with the chart's own files in base64, gzipped, and in base64 again. */
function releaseBytes(bundle: Bundle): number {
  const stored = [...chartFiles(bundle)].filter(([path]) => !path.startsWith('charts/'));
  const files = stored.map(([name, data]) => ({ name, data: Buffer.from(data).toString('base64') }));
  const manifest = everyObject(bundle).map(toYaml).join('\n---\n');
  return gzipSync(JSON.stringify({ files, manifest })).toString('base64').length;
}

export function assertHeadroom(bundle: Bundle): void {
  const sizes = [
    { what: "Helm's release Secret", bytes: releaseBytes(bundle), most: MAX_RELEASE_BYTES, limit: '1 MiB' },
    ...everyObject(bundle).map((object) => ({
      what: `${object.kind} ${object.metadata.name}`,
      bytes: Buffer.byteLength(JSON.stringify(object)),
      most: MAX_OBJECT_BYTES,
      limit: '256 KiB',
    })),
  ];
  const lines = sizes
    .filter(({ bytes, most }) => bytes > most)
    .map(
      ({ what, bytes, most, limit }) =>
        `  ${what} would take ${Math.ceil(bytes / KIB)} KiB. We allow ${most / KIB} KiB, since an install fails at ${limit}.`,
    );
  if (lines.length > 0)
    throw new Error(
      ['with every feature on, too little room is left:', ...lines, 'Make the bundle or the CRDs smaller.'].join('\n'),
    );
}
